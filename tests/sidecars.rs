//! `tag --xmp`.

use std::process::Command;

use serde_json::json;

use crate::support::{Run, Sandbox};

const TAG: &str = "tag in/photo.jpg --xmp --head places100-fast";
const TEMPLE: &str = "East Asian temple";
/// As darktable writes one, but for the prefix of RDF.
const THEIRS: &str = "\u{feff}<?xpacket begin='' id='W5M0MpCehiHzreSzNTczkc9d'?>
<x:xmpmeta xmlns:x='adobe:ns:meta/'><r:RDF xmlns:r='http://www.w3.org/1999/02/22-rdf-syntax-ns#'>
<r:Description r:about='' xmlns:xmp='http://ns.adobe.com/xap/1.0/' xmlns:dc='http://purl.org/dc/elements/1.1/'
  xmlns:lr='http://ns.adobe.com/lightroom/1.0/' xmp:Rating='4'><!-- kept -->
 <dc:subject><r:Bag><r:li>fish &amp; chips</r:li><r:li>East Asian temple</r:li><r:li>mine</r:li></r:Bag></dc:subject>
 <lr:hierarchicalSubject><r:Bag><r:li>Scene|mine</r:li></r:Bag></lr:hierarchicalSubject>
</r:Description></r:RDF></x:xmpmeta><?xpacket end='w'?>";

fn with_photo() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in/photo.jpg", sandbox.read("fixtures/pagoda.jpg"));
    sandbox
}

fn items(sandbox: &Sandbox, list: &str) -> Vec<String> {
    let text = sandbox.text("in/photo.jpg.xmp");
    let document = roxmltree::Document::parse(text.trim_end_matches('\0')).unwrap();
    let items = document.descendants().filter(|node| node.has_tag_name(list)).flat_map(|list| list.descendants());
    items.filter(|node| node.has_tag_name("li")).map(|item| item.text().unwrap().to_owned()).collect()
}

#[test]
fn only_familiar_pictures_over_the_threshold_get_one_and_photos_are_untouched() {
    let sandbox = with_photo();
    sandbox.write("in/page.png", sandbox.read("fixtures/photos/page.png"));
    sandbox.run(&format!("{TAG} --threshold 1")).exits(0).notes("Wrote 0 sidecars");
    sandbox.run("tag in/page.png --xmp --threshold 0").exits(0).notes("Wrote 0 sidecars");
    sandbox.run("tag in --xmp").exits(0).notes("Wrote 1 sidecar");
    sandbox.run("tag in --xmp").exits(0).notes("Wrote 0 sidecars");
    assert_eq!(sandbox.names("in"), ["page.png", "photo.jpg", "photo.jpg.xmp"]);
    assert!(sandbox.read("in/photo.jpg") == sandbox.read("fixtures/pagoda.jpg"));
    let lists = ["subject", "hierarchicalSubject", "TagsList"].map(|list| items(&sandbox, list));
    assert_eq!(lists, [[TEMPLE.to_owned()], [format!("Scene|{TEMPLE}")], [format!("Scene/{TEMPLE}")]]);

    sandbox.write(
        "in/photo.jpg.xmp",
        sandbox.text("in/photo.jpg.xmp").replace(&format!("Scene/{TEMPLE}"), "Scene/pagoda"),
    );
    sandbox.run("tag in --xmp").exits(0).notes("Wrote 0 sidecars");
}

#[test]
fn a_second_run_replaces_only_what_the_first_added() {
    let sandbox = with_photo();
    sandbox.write("in/photo.jpg.xmp", THEIRS);
    sandbox.run(&format!("{TAG} --threshold 0 --top 2")).exits(0);
    assert_eq!([items(&sandbox, "subject").len(), items(&sandbox, "hierarchicalSubject").len()], [4, 3]);
    sandbox.run(&format!("{TAG} --xmp-parent <a&b>")).exits(0);
    sandbox.run(&format!("{TAG} --threshold 1")).exits(0);
    assert_eq!(items(&sandbox, "hierarchicalSubject"), ["Scene|mine".to_owned(), format!("<a&b>|{TEMPLE}")]);
    sandbox.run(&format!("{TAG} --threshold 1 --xmp-parent <a&b>")).exits(0);

    // What is left is their keywords, in the list that Immich and digiKam read first.
    assert_eq!(items(&sandbox, "TagsList"), ["Scene/mine", "fish & chips", TEMPLE]);
    let text = sandbox.text("in/photo.jpg.xmp");
    let (start, end) = (text.find("\n   <digiKam:").unwrap(), text.rfind("TagsList>").unwrap() + 9);
    assert_eq!([&text[..start], &text[end..]].concat(), THEIRS);
}

#[test]
fn any_spelling_of_a_sidecar_is_kept_or_refused_whole() {
    let sandbox = with_photo();
    let with = |inside: &str| {
        let names =
            "xmlns:rdf='http://www.w3.org/1999/02/22-rdf-syntax-ns#' xmlns:dc='http://purl.org/dc/elements/1.1/'";
        format!("<rdf:RDF {names}><rdf:Description {inside}</rdf:RDF>\0")
    };
    for (old, expected) in [
        (String::new(), &[TEMPLE][..]),
        (with("/>"), &[TEMPLE]),
        (with("dc:subject='a'/>"), &["a", TEMPLE]),
        (with("><dc:subject>a</dc:subject></rdf:Description>"), &["a", TEMPLE]),
        (with("/><rdf:Description><dc:subject><rdf:Bag /></dc:subject></rdf:Description>"), &[TEMPLE]),
    ] {
        sandbox.write("in/photo.jpg.xmp", old);
        sandbox.run(TAG).exits(0);
        assert_eq!(items(&sandbox, "subject"), expected);
    }
    for (old, cause) in [(&THEIRS.as_bytes()[..400], "well-formed"), (b"<html/>", "not XMP"), (b"\xFF\xFE<\0", "UTF-8")]
    {
        sandbox.write("in/photo.jpg.xmp", old);
        sandbox.run(TAG).exits(1).notes(cause).prints(TEMPLE);
        assert_eq!(sandbox.read("in/photo.jpg.xmp"), old);
    }
    std::fs::remove_file(sandbox.path("in/photo.jpg.xmp")).unwrap();
    sandbox.write("in/photo.xmp", THEIRS);
    sandbox.run(TAG).exits(0);
    assert!(sandbox.text("in/photo.jpg.xmp").contains("Rating='4'") && sandbox.text("in/photo.xmp") == THEIRS);
}

#[test]
#[ignore = "needs exiftool"]
fn peers_exiftool_reads_ours_and_keeps_its_own_through_a_second_run() {
    let sandbox = with_photo();
    let exiftool = |words: &str| {
        Run::of(Command::new("exiftool").args(words.split(' ')).arg(sandbox.path("in/photo.jpg.xmp"))).exits(0)
    };
    exiftool("-Rating=3 -Subject=granny -TagsList=People/granny");
    sandbox.run(&format!("{TAG} --threshold 0")).exits(0);
    exiftool("-overwrite_original -Subject+=holiday");
    sandbox.run(TAG).exits(0);
    let found = &exiftool("-json -validate -all").json()[0];
    assert_eq!([&found["Rating"], &found["Validate"]], [&json!(3), &json!("OK")]);
    assert_eq!(found["Subject"], json!(["granny", TEMPLE, "holiday"]));
    assert_eq!(found["TagsList"], json!(["People/granny", format!("Scene/{TEMPLE}")]));
    assert_eq!(found["HierarchicalSubject"], json!(["People|granny", format!("Scene|{TEMPLE}")]));
}
