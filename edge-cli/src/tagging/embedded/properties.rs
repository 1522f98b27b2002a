//! Gathering XMP properties from several sources into one packet.

use std::collections::HashMap;

use anyhow::Result;
use roxmltree::Node;

use crate::tagging::keywords::{self, FLAT};
use crate::tagging::xmp::{Packet, RDF, Schema, escaped};

const XML: &str = "http://www.w3.org/XML/1998/namespace";
/// It points to the rest of a JPEG's packet, which is joined to it here.
const EXTENSION_POINTER: &str = "HasExtendedXMP";

/// How a property holds its values.
#[derive(Clone, Copy)]
pub enum Shape {
    Text,
    /// Text that could have translations.
    Caption,
    /// Several texts, in no order.
    Bag,
    /// Several texts, in order.
    Seq,
    /// They go among the keywords.
    Keywords,
}

#[derive(Default)]
pub struct Properties {
    /// Each as XML that declares its own namespaces.
    elements: Vec<String>,
    /// By namespace and name, where each lies in `elements` and whether it has a value.
    known: HashMap<(String, String), (usize, bool)>,
    keywords: Vec<String>,
}

impl Properties {
    pub fn add_packet(&mut self, packet: &Packet) -> Result<()> {
        packet.with_descriptions(|description| {
            for attribute in description.attributes() {
                let Some(namespace) = attribute
                    .namespace()
                    .filter(|namespace| ![RDF, XML].contains(namespace))
                else {
                    continue;
                };
                let prefix = description.lookup_prefix(namespace).unwrap_or_default();
                let element = element(
                    namespace,
                    prefix,
                    attribute.name(),
                    &escaped(attribute.value()),
                );
                self.insert(
                    namespace,
                    attribute.name(),
                    element,
                    !attribute.value().trim().is_empty(),
                );
            }
            for property in description.children().filter(Node::is_element) {
                let has_value = property.descendants().any(|node| {
                    let has_text = node.text().is_some_and(|text| !text.trim().is_empty());
                    has_text
                        || node
                            .attributes()
                            .any(|attribute| attribute.namespace() != Some(XML))
                });
                let name = property.tag_name();
                self.insert(
                    name.namespace().unwrap_or_default(),
                    name.name(),
                    standing_alone(property),
                    has_value,
                );
            }
        })
    }

    /// Blank values are left out, and a property that already has a value keeps it.
    pub fn add(&mut self, schema: Schema, name: &str, shape: Shape, values: &[String]) {
        let is_padding = |letter: char| letter.is_whitespace() || letter == '\0';
        let values = values.iter().map(|value| value.trim_matches(is_padding));
        let values: Vec<_> = values.filter(|value| !value.is_empty()).collect();
        let Some(first) = values.first() else { return };
        let items: String = values
            .iter()
            .map(|value| format!("<rdf:li>{}</rdf:li>", escaped(value)))
            .collect();
        let contents = match shape {
            Shape::Text => escaped(first),
            Shape::Caption => format!(
                r#"<rdf:Alt><rdf:li xml:lang="x-default">{}</rdf:li></rdf:Alt>"#,
                escaped(first)
            ),
            Shape::Bag => format!("<rdf:Bag>{items}</rdf:Bag>"),
            Shape::Seq => format!("<rdf:Seq>{items}</rdf:Seq>"),
            Shape::Keywords => return self.keywords.extend(values.into_iter().map(str::to_owned)),
        };
        self.insert(
            schema.namespace,
            name,
            element(schema.namespace, schema.prefix, name, &contents),
            true,
        );
    }

    fn insert(&mut self, namespace: &str, name: &str, element: String, has_value: bool) {
        if name == EXTENSION_POINTER {
            return;
        }
        let key = (namespace.to_owned(), name.to_owned());
        match self.known.get(&key) {
            Some(&(_, true)) => {}
            Some(&(at, false)) => {
                self.elements[at] = element;
                self.known.insert(key, (at, has_value));
            }
            None => {
                self.known.insert(key, (self.elements.len(), has_value));
                self.elements.push(element);
            }
        }
    }

    pub fn into_packet(self) -> Result<Packet> {
        /// IPTC cuts a keyword off at 64 bytes, or just before so as not to split a letter.
        const SHORTEST_CUT: usize = 61;
        let mut packet = Packet::of_properties(&self.elements);
        let of_xmp = packet.items(&FLAT)?;
        let is_cut_copy = |word: &str| {
            word.len() >= SHORTEST_CUT && of_xmp.iter().any(|whole| whole.starts_with(word))
        };
        let others: Vec<_> = self
            .keywords
            .into_iter()
            .filter(|word| !is_cut_copy(word))
            .collect();
        keywords::add_plain(&mut packet, &others)?;
        Ok(packet)
    }
}

fn element(namespace: &str, prefix: &str, name: &str, contents: &str) -> String {
    format!(
        r#"<{prefix}:{name} xmlns:{prefix}="{}">{contents}</{prefix}:{name}>"#,
        escaped(namespace)
    )
}

/// An element's own text, with the namespaces that it takes from its ancestors declared on it.
fn standing_alone(property: Node) -> String {
    let text = &property.document().input_text()[property.range()];
    let name_end = text
        .find([' ', '\t', '\r', '\n', '/', '>'])
        .unwrap_or(text.len());
    let attributes_end = property
        .attributes()
        .map(|attribute| attribute.range().end)
        .max();
    let after_attributes = attributes_end.map_or(name_end, |end| end - property.range().start);
    let start_tag = &text[..after_attributes + text[after_attributes..].find('>').unwrap_or(0)];

    let mut declarations = String::new();
    for namespace in property.namespaces() {
        let attribute = namespace
            .name()
            .map_or("xmlns".to_owned(), |prefix| format!("xmlns:{prefix}"));
        let is_used = namespace
            .name()
            .is_none_or(|prefix| text.contains(&format!("{prefix}:")));
        let is_declared = start_tag
            .split(&attribute)
            .skip(1)
            .any(|rest| rest.trim_start().starts_with('='));
        let is_around_it = namespace.name() == Some("rdf") && namespace.uri() == RDF;
        if is_used && !is_declared && !is_around_it {
            declarations += &format!(r#" {attribute}="{}""#, escaped(namespace.uri()));
        }
    }
    [&text[..name_end], &declarations, &text[name_end..]].concat()
}
