//! `serve`, on a stand-in for the page. `tests/browser` has the real one in a browser.

use std::io::Read;
use std::net::TcpStream;

use serde_json::Value;

use crate::support::background::Background;
use crate::support::client::{address_of, ask};
use crate::support::{QUICK, Sandbox};

fn with_page() -> Sandbox {
    let sandbox = Sandbox::new();
    let files = ["index.html", "engine/cpu/hdf.js", "engine/cpu/hdf_bg.wasm"];
    for name in files.into_iter().chain(["unlisted.txt"]) {
        sandbox.write(format!("page/{name}"), name);
    }
    sandbox.write("page/files.txt", files.join("\n"));
    sandbox
}

#[test]
fn it_serves_the_page_and_the_weights_to_loopback_and_nothing_else() {
    let sandbox = with_page();
    let mut server = Background::start(&mut sandbox.command("serve --page page --port 0"));
    let address = address_of(&mut server).0;
    let ask = |request: &str, host: &str| ask(&address, request, host, "", "");
    assert_eq!(
        ask("GET /?engine=cpu", &address),
        ("200".to_owned(), b"index.html".to_vec())
    );
    let site: Value = serde_json::from_slice(&ask("GET /site.json", "localhost:1").1).unwrap();
    let mut paths = std::collections::HashSet::new();
    for (listed, expected) in site["backbones"]
        .as_array()
        .unwrap()
        .iter()
        .zip(hdf_weights::pair())
    {
        let mut backbone = Vec::new();
        for path in listed["pieces"]
            .as_array()
            .unwrap()
            .iter()
            .map(|piece| piece["path"].as_str().unwrap())
        {
            flate2::read::GzDecoder::new(&ask(&format!("GET /{path}"), &address).1[..])
                .read_to_end(&mut backbone)
                .unwrap();
            paths.insert(path);
        }
        assert!(backbone == expected.to_bytes());
    }
    // Two headers, four shared blocks and two last ones.
    assert_eq!(paths.len(), 8);

    for path in [
        "/unlisted.txt",
        "/files.txt",
        "/../home/object.backbone",
        "/%2e%2e/page/unlisted.txt",
        "/engine/",
    ] {
        assert_eq!(ask(&format!("GET {path}"), &address).0, "404", "{path}");
    }
    assert_eq!(ask("GET /", "localhost.example").0, "403");
    assert_eq!(ask("DELETE /", &address).0, "405");
    assert_eq!(ask("GET /v1/health", &address).0, "200");
    sandbox
        .run(&format!("serve --page page --port {}", &address[10..]))
        .exits(1)
        .notes("choose another with --port");
}

#[test]
fn idle_clients_that_take_every_descriptor_only_delay_the_next() {
    let sandbox = with_page();
    let mut server = Background::start(
        &mut sandbox.shell("serve --page page --port 0", "ulimit -n 64; exec $EDGE"),
    );
    let address = address_of(&mut server).0;
    let idle: Vec<_> = (0..100)
        .map(|_| TcpStream::connect(&address).unwrap())
        .collect();
    assert_eq!(
        ask(&address, "GET /", &address, "", ""),
        ("200".to_owned(), b"index.html".to_vec())
    );
    drop(idle);
}

#[test]
fn an_export_spares_other_files_and_withdraws_an_old_head() {
    let sandbox = with_page();
    sandbox.write("blog/index.html", "mine");
    sandbox
        .run("serve --page page --export blog")
        .exits(1)
        .notes("of its own");
    assert_eq!(sandbox.text("blog/index.html"), "mine");
    sandbox
        .run("serve --page nowhere --export site")
        .exits(1)
        .notes("cannot read nowhere");

    sandbox.draw("data", &["a", "b"], 0..2);
    sandbox
        .run(&format!("train data -o private.head {QUICK}"))
        .exits(0);
    sandbox
        .run("serve --page page --export site --head private.head")
        .exits(0);
    let site: Value = serde_json::from_str(&sandbox.text("site/site.json")).unwrap();
    let head = sandbox
        .path("site")
        .join(site["heads"][0]["file"]["path"].as_str().unwrap());
    assert!(site["heads"][0]["name"] == "private.head" && head.is_file());
    sandbox.run("serve --page page --export site").exits(0);
    assert!(!head.exists());
}
