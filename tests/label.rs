//! `label`'s server. `tests/browser` has its page.

use std::os::unix::fs::symlink;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::background::Background;
use crate::support::client::{address_of, ask};
use crate::support::{Sandbox, drawing};

struct Page {
    address: String,
    path: String,
    _server: Background,
}

impl Page {
    /// Over `frames`, with `0-0.png` to `1-5.png`: six of each of two patterns.
    fn open(sandbox: &Sandbox) -> Self {
        std::fs::create_dir_all(sandbox.path("frames")).unwrap();
        for (pattern, number) in (0..12).map(|at| (at / 6, at as u64 % 6)) {
            drawing(pattern, number)
                .save(sandbox.path(format!("frames/{pattern}-{number}.png")))
                .unwrap();
        }
        let mut server = Background::start(&mut sandbox.command("label frames --port 0"));
        let (address, path) = address_of(&mut server);
        Self {
            address,
            path,
            _server: server,
        }
    }

    fn ask(&self, method: &str, path: &str, body: &str) -> (String, Vec<u8>) {
        let request = format!("{method} {}{path}", self.path);
        ask(
            &self.address,
            &request,
            &self.address,
            &format!("http://{}", self.address),
            body,
        )
    }

    fn act(&self, action: Value) -> Result<Value, String> {
        let (status, body) = self.ask("POST", "act", &action.to_string());
        let reply: Value = serde_json::from_slice(&body).unwrap();
        if status == "200" {
            Ok(reply)
        } else {
            Err(reply["error"].to_string())
        }
    }

    fn name(&self, names: &Value, label: &str) -> Result<Value, String> {
        self.act(json!({ "move": { "names": names, "label": label } }))
    }
}

#[test]
fn groups_are_named_and_trained_and_a_wrong_label_is_pointed_out() {
    let sandbox = Sandbox::new();
    let page = Page::open(&sandbox);
    let groups = page.act(json!("look")).unwrap()["groups"].take();
    assert_eq!(groups.as_array().unwrap().len(), 2, "{groups}");
    assert_eq!(
        page.name(&groups[0], "across").unwrap()["groups"],
        json!([groups[1]])
    );
    assert!(
        page.act(json!("train"))
            .unwrap_err()
            .contains("at least two classes")
    );
    page.name(&groups[1], "down").unwrap();
    page.name(&json!(["down/1-3.png"]), "Across").unwrap();
    page.act(json!({ "region": [0, 0, 0.75, 1] })).unwrap();

    let result = page.act(json!("train")).unwrap()["result"].take();
    let suspect = json!({ "name": "across/1-3.png", "label": "across", "takenFor": "down" });
    assert!(
        result["suspects"].as_array().unwrap().contains(&suspect),
        "{result}"
    );
    let heat = image::load_from_memory(&page.ask("GET", "heat?name=across/1-3.png", "").1).unwrap();
    assert_eq!(heat.width() * 4, heat.height() * 3);
    sandbox
        .run("info frames/scenes.head")
        .exits(0)
        .prints("0%,0%,75%,100%");

    for _ in 0..4 {
        page.act(json!("undo")).unwrap();
    }
    assert!(
        sandbox.names("frames").len() == 14 && page.act(json!("look")).unwrap()["groups"] == groups
    );
}

#[test]
fn no_picture_is_lost_and_nothing_outside_the_folder_is_touched() {
    let sandbox = Sandbox::new();
    sandbox.draw("outside", &["a"], 0..1);
    sandbox.write("frames/taken/0-0.png", "mine");
    symlink("../outside", sandbox.path("frames/linked")).unwrap();
    symlink("../outside/a/0.png", sandbox.path("frames/linked.png")).unwrap();
    let page = Page::open(&sandbox);
    page.name(&json!(["0-0.png"]), "taken").unwrap();
    assert!(
        sandbox.names("frames/taken") == ["0-0.png", "2-0-0.png"]
            && sandbox.text("frames/taken/0-0.png") == "mine"
    );

    for label in [
        "../outside",
        "/tmp",
        "..",
        ".hidden",
        "",
        "linked",
        "0-2.png",
    ] {
        assert!(page.name(&json!(["0-1.png"]), label).is_err(), "{label}");
    }
    for name in ["../outside/a/0.png", "linked/a/0.png", "linked.png"] {
        assert_eq!(
            page.ask("GET", &format!("whole?name={name}"), "").0,
            "400",
            "{name}"
        );
        page.name(&json!([name]), "taken").unwrap();
    }
    assert!(sandbox.names("outside") == ["a"] && sandbox.names("outside/a") == ["0.png"]);
    assert!(sandbox.path("frames/0-1.png").exists() && sandbox.names("frames/taken").len() == 2);
}

#[test]
fn it_needs_its_token_its_host_and_its_origin() {
    let sandbox = Sandbox::new();
    let page = Page::open(&sandbox);
    let own = &*format!("http://{}", page.address);
    let address = &*page.address;
    let act = &*format!("POST {}act", page.path);
    let cases = [
        (act, address, own, "200"),
        (act, "localhost:9", "http://localhost:9", "200"),
        ("POST /act", address, own, "403"),
        ("GET /", address, own, "403"),
        (&format!("GET /{}/", "0".repeat(32)), address, own, "403"),
        (act, "localhost.example", "http://localhost.example", "403"),
        (act, address, "http://127.0.0.1:9", "403"),
        (act, address, "", "403"),
    ];
    for (request, host, origin, status) in cases {
        assert_eq!(
            ask(address, request, host, origin, "\"look\"").0,
            status,
            "{request} {host} {origin}"
        );
    }
}

#[test]
fn a_scene_keeps_its_key_through_a_rename_and_the_emptying_of_another() {
    let sandbox = Sandbox::new();
    let page = Page::open(&sandbox);
    page.name(&json!(["0-0.png"]), "zoo").unwrap();
    page.name(&json!(["0-1.png"]), "park").unwrap();
    page.name(&json!(["0-2.png"]), "bay").unwrap();
    assert_eq!(
        page.name(&json!(["park/0-1.png"]), "Park").unwrap()["scenes"],
        json!(["zoo", "Park", "bay"])
    );
    assert_eq!(
        page.name(&json!(["zoo/0-0.png"]), "bay").unwrap()["scenes"],
        json!([null, "Park", "bay"])
    );
}

#[test]
fn it_keeps_the_region_and_the_note_that_train_gave_the_head_meanwhile() {
    let sandbox = Sandbox::new();
    let page = Page::open(&sandbox);
    let groups = page.act(json!("look")).unwrap()["groups"].take();
    page.name(&groups[0], "across").unwrap();
    page.name(&groups[1], "down").unwrap();
    sandbox
        .run(
            "train frames -o frames/scenes.head --preset fast --side 32 --region \
         0,0,50%,100% --note credit",
        )
        .exits(0);
    page.act(json!("train")).unwrap();
    let head = sandbox
        .run("info frames/scenes.head --json")
        .exits(0)
        .json();
    assert_eq!(
        [&head["region"][2], &head["note"]],
        [&json!(0.5), &json!("credit")]
    );
}

#[test]
fn labels_follow_their_regions_and_every_change_can_be_undone() {
    let sandbox = Sandbox::new();
    let page = Page::open(&sandbox);
    let half = json!([0.0, 0.0, 0.5, 1.0]);
    page.act(json!({ "region": half })).unwrap();
    page.name(&json!(["0-0.png"]), "across").unwrap();

    // The one region becomes the first of two, and keeps its labels.
    let other = json!({ "name": "2", "region": [0.5, 0.0, 0.5, 1.0] });
    let state = page
        .act(json!({ "regions": [{ "name": "1", "region": half, "was": "" }, other] }))
        .unwrap();
    assert_eq!(state["labelled"], json!([["across/0-0.png#1", "across"]]));
    page.name(&json!(["1-0.png#2"]), "down").unwrap();
    let renamed =
        |name: &str| page.act(json!({ "regions": [{ "name": name, "region": half, "was": "2" }] }));
    assert!(renamed("=1+1").is_err());
    assert_eq!(
        renamed("door").unwrap()["labelled"],
        json!([["1-0.png#door", "down"]])
    );
    assert_eq!(
        sandbox.text("frames/labels.csv"),
        "frame,region,label\n./1-0.png,door,down\n"
    );
    assert_eq!(
        page.act(json!({ "aside": ["1-0.png#door"] })).unwrap()["labelled"],
        json!([])
    );
    assert!(sandbox.path("frames/.aside/1-0.png").exists());

    let undone: Vec<_> = (0..6).map(|_| page.act(json!("undo")).unwrap()).collect();
    assert_eq!(undone[1]["labelled"].as_array().unwrap().len(), 2);
    assert_eq!(
        [&undone[3]["region"], &undone[3]["regions"]],
        [&half, &json!([])]
    );
    assert_eq!(
        [&undone[5]["region"], &undone[5]["labelled"]],
        [&Value::Null, &json!([])]
    );
    assert!(sandbox.path("frames/1-0.png").exists() && !sandbox.path("frames/labels.csv").exists());
}

#[test]
fn it_suggests_labels_reports_what_was_left_out_and_can_go_back() {
    let sandbox = Sandbox::new();
    let page = Page::open(&sandbox);
    page.name(&json!(["0-0.png", "0-1.png", "0-2.png"]), "across")
        .unwrap();
    page.name(&json!(["1-0.png", "1-1.png", "1-2.png"]), "down")
        .unwrap();
    sandbox.write("frames/down/broken.png", "no picture");
    let trained = page.act(json!("train")).unwrap();
    let first_head = sandbox.read("frames/scenes.head");
    assert_eq!(
        [&trained["result"]["leftOut"], &trained["isOutOfDate"]],
        [&json!(["down/broken.png"]), &json!(false)]
    );
    let suggestions = trained["suggestions"].as_array().unwrap();
    assert!(suggestions.len() >= 2);
    for Guess { name, label } in suggestions
        .iter()
        .map(|guess| Guess::deserialize(guess).unwrap())
    {
        assert_eq!(
            label,
            if name.starts_with('0') {
                "across"
            } else {
                "down"
            }
        );
    }
    let why: Value = serde_json::from_slice(&page.ask("GET", "why?name=0-4.png", "").1).unwrap();
    assert_eq!(
        [&why["best"]["label"], &why["alike"][0]["label"]],
        ["across"; 2]
    );

    assert_eq!(
        page.name(&json!(["0-3.png"]), "across").unwrap()["isOutOfDate"],
        true
    );
    let retrained = page.act(json!("train")).unwrap();
    assert!(
        retrained["result"]["before"].is_string()
            && sandbox.read("frames/scenes.head") != first_head
    );
    assert_eq!(page.act(json!("back")).unwrap()["canGoBack"], false);
    assert!(sandbox.read("frames/scenes.head") == first_head);
}

#[derive(Deserialize)]
struct Guess {
    name: String,
    label: String,
}
