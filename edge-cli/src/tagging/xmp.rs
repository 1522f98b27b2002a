//! Editing the lists in an XMP packet. Every other byte stays as it is.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::{Context, Result};
use roxmltree::{Document, Node};

pub const RDF: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#";

/// A namespace of properties, with its usual prefix.
#[derive(Clone, Copy)]
pub struct Schema {
    pub namespace: &'static str,
    pub prefix: &'static str,
}

pub const BASIC: Schema = Schema {
    namespace: "http://ns.adobe.com/xap/1.0/",
    prefix: "xmp",
};
pub const DUBLIN_CORE: Schema = Schema {
    namespace: "http://purl.org/dc/elements/1.1/",
    prefix: "dc",
};
pub const EXIF: Schema = Schema {
    namespace: "http://ns.adobe.com/exif/1.0/",
    prefix: "exif",
};
pub const EXIF_EXTENSION: Schema = Schema {
    namespace: "http://cipa.jp/exif/1.0/",
    prefix: "exifEX",
};
pub const IPTC_CORE: Schema = Schema {
    namespace: "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    prefix: "Iptc4xmpCore",
};
pub const MICROSOFT: Schema = Schema {
    namespace: "http://ns.microsoft.com/photo/1.0/",
    prefix: "MicrosoftPhoto",
};
pub const PHOTOSHOP: Schema = Schema {
    namespace: "http://ns.adobe.com/photoshop/1.0/",
    prefix: "photoshop",
};
pub const TIFF: Schema = Schema {
    namespace: "http://ns.adobe.com/tiff/1.0/",
    prefix: "tiff",
};

/// A property that holds an array of text.
pub struct List {
    pub schema: Schema,
    pub name: &'static str,
    /// `Bag` or `Seq`.
    pub kind: &'static str,
}

#[derive(Clone)]
pub struct Packet(String);

/// Some text in place of a part of the packet.
type Splice = (Range<usize>, String);

impl Packet {
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        String::from_utf8(bytes)
            .map(Self)
            .context("it is not in UTF-8")
    }

    /// Each property is an element, in which the prefix `rdf` needs no declaration.
    pub fn of_properties(properties: &[String]) -> Self {
        let properties: String = properties
            .iter()
            .map(|property| format!("   {property}\n"))
            .collect();
        Self(format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{RDF}">
  <rdf:Description rdf:about="">
{properties}  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
"#
        ))
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// Hands over each element that holds properties, as its attributes and its children.
    pub fn with_descriptions(&self, mut visit: impl FnMut(Node)) -> Result<()> {
        let document = self.parse()?;
        for element in elements(root(&document)?) {
            visit(element);
        }
        Ok(())
    }

    pub fn is_empty(&self) -> Result<bool> {
        let mut is_empty = true;
        self.with_descriptions(|description| {
            let has_attribute = description
                .attributes()
                .any(|attribute| attribute.namespace() != Some(RDF));
            is_empty &= !has_attribute && elements(description).next().is_none();
        })?;
        Ok(is_empty)
    }

    pub fn has(&self, list: &List) -> Result<bool> {
        Ok(find(root(&self.parse()?)?, list).is_some())
    }

    pub fn items(&self, list: &List) -> Result<Vec<String>> {
        let document = self.parse()?;
        Ok(match find(root(&document)?, list) {
            Some(Found::Array(_, array)) => elements(array).map(text_in).collect(),
            Some(Found::Text(_, text)) => Vec::from_iter((!text.is_empty()).then_some(text)),
            None => Vec::new(),
        })
    }

    /// Leaves no empty list.
    pub fn remove(&mut self, list: &List, removed: &[String]) -> Result<()> {
        for item in removed {
            self.splice(|root| match find(root, list)? {
                Found::Array(property, array) => {
                    let element = elements(array).find(|&element| text_in(element) == *item)?;
                    Some((
                        with_indent(if elements(array).count() == 1 {
                            property
                        } else {
                            element
                        }),
                        String::new(),
                    ))
                }
                Found::Text(place, text) => (text == *item).then(|| (place, String::new())),
            })?;
        }
        Ok(())
    }

    /// Adds only what it lacks.
    pub fn add(&mut self, list: &List, added: &[String]) -> Result<()> {
        let List {
            schema: Schema { namespace, prefix },
            name,
            kind,
        } = list;
        let present = self.items(list)?;
        let mut seen: HashSet<_> = present.iter().collect();
        let mut items: Vec<_> = added
            .iter()
            .filter(|&item| seen.insert(item))
            .cloned()
            .collect();
        if items.is_empty() {
            return Ok(());
        }
        // A lone value becomes the first of an array.
        self.splice(|root| {
            let Found::Text(place, _) = find(root, list)? else {
                return None;
            };
            items.splice(..0, present);
            Some((place, String::new()))
        })?;
        self.splice(|root| {
            let description = format!("<{0}Description {0}about=\"\"/>", rdf_prefix(root));
            elements(root)
                .next()
                .is_none()
                .then(|| append(root, &description))
        })?;
        self.splice(|root| {
            let (description, rdf) = elements(root).next().map(|first| (first, rdf_prefix(first)))?;
            let property =
                format!("<{prefix}:{name} xmlns:{prefix}=\"{namespace}\">\n    <{rdf}{kind}/>\n   </{prefix}:{name}>");
            find(root, list).is_none().then(|| append(description, &property))
        })?;
        self.splice(|root| {
            let Found::Array(_, array) = find(root, list)? else {
                return None;
            };
            let item =
                |text: &String| format!("<{0}li>{1}</{0}li>", rdf_prefix(array), escaped(text));
            let between = format!("\n{} ", indent_of(array));
            Some(append(
                array,
                &items.iter().map(item).collect::<Vec<_>>().join(&between),
            ))
        })?;
        self.parse().map(drop)
    }

    fn splice(&mut self, choose: impl FnOnce(Node) -> Option<Splice>) -> Result<()> {
        let splice = choose(root(&self.parse()?)?);
        if let Some((place, text)) = splice {
            self.0.replace_range(place, &text);
        }
        Ok(())
    }

    fn parse(&self) -> Result<Document<'_>> {
        // Some writers pad with NULs.
        Document::parse(self.0.trim_end_matches(['\0', ' ', '\r', '\n']))
            .context("it is not well-formed XML")
    }
}

/// For an element's text or an attribute's value. XML has no way to hold most control characters.
pub fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for letter in text.chars() {
        match letter {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '"' => escaped += "&quot;",
            '\r' => escaped += "&#13;",
            '\t' | '\n' | ' '..='\u{FFFD}' | '\u{10000}'.. => escaped.push(letter),
            _ => escaped.push(' '),
        }
    }
    escaped
}

enum Found<'a> {
    /// The property, and the array in it.
    Array(Node<'a, 'a>, Node<'a, 'a>),
    /// A lone value, as an element or an attribute.
    Text(Range<usize>, String),
}

fn root<'a>(document: &'a Document<'a>) -> Result<Node<'a, 'a>> {
    document
        .descendants()
        .find(|node| node.has_tag_name((RDF, "RDF")))
        .context("it is not XMP")
}

fn find<'a>(root: Node<'a, 'a>, list: &List) -> Option<Found<'a>> {
    let name = (list.schema.namespace, list.name);
    let array = elements(root)
        .flat_map(elements)
        .filter(|node| node.has_tag_name(name))
        .find_map(|property| {
            elements(property)
                .next()
                .map(|array| Found::Array(property, array))
        });
    let lone = |description: Node| match elements(description).find(|node| node.has_tag_name(name))
    {
        Some(property) => Some(Found::Text(with_indent(property), text_in(property))),
        None => description
            .attribute_node(name)
            .map(|found| Found::Text(found.range(), found.value().trim().to_owned())),
    };
    array.or_else(|| elements(root).find_map(lone))
}

fn elements<'a>(parent: Node<'a, 'a>) -> impl Iterator<Item = Node<'a, 'a>> {
    parent.children().filter(Node::is_element)
}

fn text_in(element: Node) -> String {
    element.text().unwrap_or_default().trim().to_owned()
}

fn rdf_prefix(within: Node) -> String {
    within
        .lookup_prefix(RDF)
        .map_or_else(String::new, |prefix| format!("{prefix}:"))
}

fn with_indent(element: Node) -> Range<usize> {
    element.document().input_text()[..element.range().start]
        .trim_ascii_end()
        .len()..element.range().end
}

fn indent_of(element: Node) -> String {
    " ".repeat(element.ancestors().count() - 2)
}

/// As the last child, on a line of its own.
fn append(parent: Node, child: &str) -> Splice {
    let Range { start, end } = parent.range();
    let indent = indent_of(parent);
    let source = &parent.document().input_text()[start..end];
    if source.ends_with("/>") {
        let name = source[1..]
            .split([' ', '\t', '\r', '\n', '/'])
            .next()
            .unwrap_or_default();
        return (
            end - 2..end,
            format!(">\n{indent} {child}\n{indent}</{name}>"),
        );
    }
    let at = start
        + source[..source.rfind('<').unwrap_or_default()]
            .trim_ascii_end()
            .len();
    (at..at, format!("\n{indent} {child}"))
}
