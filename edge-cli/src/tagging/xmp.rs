//! Editing the lists in an XMP packet. Every other byte stays as it is.

use std::ops::Range;

use anyhow::{Context, Result};
use roxmltree::{Document, Node};

const RDF: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#";

pub const EMPTY: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
 </rdf:RDF>
</x:xmpmeta>
"#;

/// A property that holds an array of text.
pub struct List {
    pub namespace: &'static str,
    pub prefix: &'static str,
    pub name: &'static str,
    /// `Bag` or `Seq`.
    pub kind: &'static str,
}

pub struct Packet(pub String);

/// Some text in place of a part of the packet.
type Splice = (Range<usize>, String);

impl Packet {
    pub fn items(&self, list: &List) -> Result<Vec<String>> {
        let document = self.parse()?;
        Ok(match find(root(&document)?, list) {
            Some(Found::Array(_, array)) => elements(array).map(text_in).collect(),
            Some(Found::Text(_, text)) => Vec::from_iter((!text.is_empty()).then_some(text)),
            None => Vec::new(),
        })
    }

    /// Adds only what it lacks, and leaves no empty list.
    pub fn edit(&mut self, list: &List, removed: &[String], added: impl Iterator<Item = String>) -> Result<()> {
        for item in added {
            let present = self.items(list)?;
            if !present.contains(&item) {
                self.add(list, present, item)?;
            }
        }
        for item in removed {
            self.splice(|root| match find(root, list)? {
                Found::Array(property, array) => {
                    let element = elements(array).find(|&element| text_in(element) == *item)?;
                    Some((with_indent(if elements(array).count() == 1 { property } else { element }), String::new()))
                }
                Found::Text(place, text) => (text == *item).then(|| (place, String::new())),
            })?;
        }
        Ok(())
    }

    fn add(&mut self, list: &List, present: Vec<String>, item: String) -> Result<()> {
        let (List { namespace, prefix, name, kind }, mut items) = (list, vec![item]);
        // A lone value becomes the first of an array.
        self.splice(|root| {
            let Found::Text(place, _) = find(root, list)? else { return None };
            items.splice(..0, present);
            Some((place, String::new()))
        })?;
        self.splice(|root| {
            let description = format!("<{0}Description {0}about=\"\"/>", rdf_prefix(root));
            elements(root).next().is_none().then(|| append(root, &description))
        })?;
        self.splice(|root| {
            let (description, rdf) = elements(root).next().map(|first| (first, rdf_prefix(first)))?;
            let property =
                format!("<{prefix}:{name} xmlns:{prefix}=\"{namespace}\">\n    <{rdf}{kind}/>\n   </{prefix}:{name}>");
            find(root, list).is_none().then(|| append(description, &property))
        })?;
        items.iter().try_for_each(|item| {
            let text = item.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            self.splice(|root| {
                let Found::Array(_, array) = find(root, list)? else { return None };
                Some(append(array, &format!("<{0}li>{text}</{0}li>", rdf_prefix(array))))
            })
        })?;
        self.parse().map(drop)
    }

    fn splice(&mut self, choose: impl FnOnce(Node) -> Option<Splice>) -> Result<()> {
        let splice = choose(root(&self.parse()?)?);
        splice.into_iter().for_each(|(place, text)| self.0.replace_range(place, &text));
        Ok(())
    }

    fn parse(&self) -> Result<Document<'_>> {
        // Some writers pad with NULs.
        Document::parse(self.0.trim_end_matches(['\0', ' ', '\r', '\n'])).context("it is not well-formed XML")
    }
}

enum Found<'a> {
    /// The property, and the array in it.
    Array(Node<'a, 'a>, Node<'a, 'a>),
    /// A lone value, as an element or an attribute.
    Text(Range<usize>, String),
}

fn root<'a>(document: &'a Document<'a>) -> Result<Node<'a, 'a>> {
    document.descendants().find(|node| node.has_tag_name((RDF, "RDF"))).context("it is not XMP")
}

fn find<'a>(root: Node<'a, 'a>, list: &List) -> Option<Found<'a>> {
    let name = (list.namespace, list.name);
    let array = elements(root)
        .flat_map(elements)
        .filter(|node| node.has_tag_name(name))
        .find_map(|property| elements(property).next().map(|array| Found::Array(property, array)));
    let lone = |description: Node| match elements(description).find(|node| node.has_tag_name(name)) {
        Some(property) => Some(Found::Text(with_indent(property), text_in(property))),
        None => {
            description.attribute_node(name).map(|found| Found::Text(found.range(), found.value().trim().to_owned()))
        }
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
    within.lookup_prefix(RDF).map_or_else(String::new, |prefix| format!("{prefix}:"))
}

fn with_indent(element: Node) -> Range<usize> {
    element.document().input_text()[..element.range().start].trim_ascii_end().len()..element.range().end
}

/// As the last child, on a line of its own.
fn append(parent: Node, child: &str) -> Splice {
    let (Range { start, end }, indent) = (parent.range(), " ".repeat(parent.ancestors().count() - 2));
    let source = &parent.document().input_text()[start..end];
    if source.ends_with("/>") {
        let name = source[1..].split([' ', '\t', '\r', '\n', '/']).next().unwrap_or_default();
        return (end - 2..end, format!(">\n{indent} {child}\n{indent}</{name}>"));
    }
    let at = start + source[..source.rfind('<').unwrap_or_default()].trim_ascii_end().len();
    (at..at, format!("\n{indent} {child}"))
}
