//! `serve`'s HTTP API.

use std::io::Write;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::background::Background;
use crate::support::client::{address_of, open, reply, send};
use crate::support::{Run, Sandbox, fixture};

const HOST: &str = "Host: localhost\r\n";

struct Api {
    _server: Background,
    address: String,
}

impl Api {
    fn start(sandbox: &Sandbox, options: &str, key: &str) -> Self {
        let mut command = sandbox.command(&format!("serve --port 0 {options}"));
        let mut server = Background::start(command.env("EDGE_CLI_API_KEY", key));
        Self { address: address_of(&mut server).0, _server: server }
    }

    fn ask(&self, request: &str, headers: &str, body: &[u8]) -> (u16, Value) {
        let (status, body) = send(&self.address, request, headers, body);
        (status.parse().unwrap(), serde_json::from_slice(&body).unwrap())
    }

    fn form(&self, fields: &[(&str, &[u8])]) -> (u16, Value) {
        let part = |&(name, value): &(&str, &[u8])| {
            [format!("--edge\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n").as_bytes(), value, b"\r\n"]
                .concat()
        };
        let body: Vec<u8> = fields.iter().flat_map(part).chain(*b"--edge--\r\n").collect();
        self.ask("POST /v1/vision/scene", &format!("{HOST}Content-Type: multipart/form-data; boundary=edge\r\n"), &body)
    }
}

fn picture(name: &str) -> Vec<u8> {
    std::fs::read(fixture(name)).unwrap()
}

fn by_command_line(sandbox: &Sandbox, name: &str, options: &str) -> Value {
    let mut command = sandbox.shell(&format!("tag - --json {options}"), &format!("$EDGE <fixtures/{name}"));
    Run::of(&mut command).exits(0).json()
}

#[test]
fn requests_at_once_to_several_heads_get_the_command_lines_answers() {
    let sandbox = Sandbox::new();
    let api = Api::start(&sandbox, "--head fixtures/format-2/gist.head", "");
    let cases = [
        ("pagoda.jpg", "", "--head fixtures/format-2/gist.head"),
        ("pagoda.jpg", "head=places100&top=2", "--top 2"),
        ("photos/page.png", "head=places100-fast&threshold=0.05", "--head places100-fast --threshold 0.05"),
        ("golden/coffee.png", "head=scene15", "--head scene15"),
    ];
    std::thread::scope(|at_once| {
        for (name, query, options) in cases {
            let (api, sandbox) = (&api, &sandbox);
            at_once.spawn(move || {
                let answer = api.ask(&format!("POST /v1/tag?{query}"), HOST, &picture(name));
                assert_eq!(answer, (200, by_command_line(sandbox, name, options)));
            });
        }
    });
    let heads = &api.ask("GET /v1/heads", HOST, b"").1["heads"];
    assert_eq!(
        [&heads[0]["name"], &heads[0]["default"], &heads[1]["default"]],
        [&json!("gist.head"), &json!(true), &json!(false)]
    );
    assert_eq!(heads[1]["labels"].as_array().unwrap().len(), 100);
    assert_eq!(api.ask("GET /v1/health", HOST, b"").1["status"], "ok");
}

#[test]
fn each_refusal_has_its_status_and_cause_and_the_server_goes_on() {
    let sandbox = Sandbox::new();
    let (api, photo) = (Api::start(&sandbox, "", ""), picture("pagoda.jpg"));
    let foreign = format!("{HOST}Origin: http://127.0.0.1:9\r\n");
    for (request, headers, body, status, cause) in [
        ("POST /v1/tag", HOST, &[][..], 400, "Send a picture"),
        ("POST /v1/tag", HOST, b"words", 400, "not a picture"),
        ("POST /v1/tag", HOST, &photo[..photo.len() / 2], 400, "cut short"),
        ("POST /v1/tag", HOST, &picture("photos/refuse/60000x60000.png"), 413, "megapixels"),
        ("POST /v1/tag?head=fixtures/format-2/gist.head", HOST, &photo, 400, "/v1/heads"),
        ("POST /v1/tag?top=0", HOST, &photo, 400, "top"),
        ("POST /v1/tag?threshold=NaN", HOST, &photo, 400, "threshold"),
        ("POST /v1/tag?treshold=0.5", HOST, &photo, 400, "treshold"),
        ("POST /v1/tag", &foreign, &photo, 403, "own page"),
        ("POST /v1/tag", "Host: localhost.example\r\n", &photo, 403, "localhost"),
        ("POST /v1/tag", &format!("{HOST}Content-Type: multipart/form-data; boundary=x\r\n"), &photo, 400, "form"),
        ("POST /v1/tag", HOST, &vec![0; (64 << 20) + 1], 413, "64 MiB"),
        ("GET /v1/tag", HOST, b"", 405, "POST"),
        ("POST /v1/vision/face", HOST, b"", 404, "/v1/tag"),
    ] {
        let (found, said) = api.ask(request, headers, body);
        assert!(
            found == status && said["success"] == false && said["error"].as_str().unwrap().contains(cause),
            "{said}"
        );
    }
    let mut slow: Vec<_> = (0..50).map(|_| open(&api.address, "POST /v1/tag", HOST, 60 << 20)).collect();
    slow.iter_mut().for_each(|slow| slow.write_all(&photo[..100]).unwrap());
    assert_eq!(api.ask("POST /v1/tag", HOST, &photo).0, 200);
    assert!(slow.into_iter().all(|slow| reply(slow).0 == "408"));
}

#[test]
fn overload_is_shed_and_every_accepted_request_is_answered() {
    let sandbox = Sandbox::new();
    let (api, photo) = (Api::start(&sandbox, "--queue 2 --head scene15", ""), picture("photos/small.png"));
    let mut streams: Vec<_> = (0..40).map(|_| open(&api.address, "POST /v1/tag", HOST, photo.len())).collect();
    streams.iter_mut().for_each(|stream| stream.write_all(&photo).unwrap());
    let (served, shed): (Vec<_>, Vec<_>) = streams.into_iter().map(reply).partition(|(status, _)| status == "200");
    assert!(served.len() >= 2 && !shed.is_empty() && shed.iter().all(|(status, _)| status == "503"));
    let expected = api.ask("POST /v1/tag", HOST, &photo).1;
    assert!(served.iter().all(|(_, body)| serde_json::from_slice::<Value>(body).unwrap() == expected));
}

#[test]
fn deepstacks_form_is_spoken_and_a_key_guards_all_but_the_health_check() {
    let sandbox = Sandbox::new();
    sandbox.run("serve --listen 0.0.0.0 --port 0").exits(2).notes("EDGE_CLI_API_KEY");
    let (api, photo) = (Api::start(&sandbox, "", "sesame"), picture("pagoda.jpg"));
    let (key, best) = (("api_key", &b"sesame"[..]), &by_command_line(&sandbox, "pagoda.jpg", "")["tags"][0]);
    let (status, scene) = api.form(&[("image", &photo), key]);
    assert!(status == 200 && scene["success"] == true && scene["duration"].is_u64());
    assert_eq!([&scene["label"], &scene["confidence"]], [&best["label"], &best["score"]]);
    assert_eq!(api.form(&[key, ("image", &picture("photos/page.png"))]).1["label"], "unknown");
    assert_eq!(
        [&[key][..], &[("image", &photo)], &[("api_key", b"sesam")]].map(|form| api.form(form).0),
        [400, 401, 401]
    );

    let status = |request, header: &str| api.ask(request, &format!("Host: board.example\r\n{header}"), &photo).0;
    for request in ["POST /v1/tag", "GET /v1/heads"] {
        let headers = ["", "Authorization: Bearer other\r\n", "Authorization: Bearer sesame\r\n"];
        assert_eq!(headers.map(|header| status(request, header)), [401, 401, 200]);
    }
    assert_eq!(["GET /v1/health", "GET /site.json"].map(|request| status(request, "")), [200, 404]);
}

#[test]
#[ignore = "needs PyPI's deepstack-python"]
fn peers_deepstacks_own_client_gets_the_command_lines_answer() {
    let sandbox = Sandbox::new();
    let api = Api::start(&sandbox, "", "sesame");
    let script = "import json, sys; from deepstack.core import DeepstackScene
print(json.dumps(DeepstackScene('127.0.0.1', int(sys.argv[1]), sys.argv[2], 60).recognize(open(sys.argv[3], 'rb').read())))";
    let with_key = |key| {
        let mut client = Command::new("python3");
        Run::of(client.args(["-c", script, &api.address[10..], key]).arg(fixture("pagoda.jpg")).env("no_proxy", "*"))
    };
    let (scene, best) = (with_key("sesame").exits(0).json(), &by_command_line(&sandbox, "pagoda.jpg", "")["tags"][0]);
    assert_eq!([&scene["label"], &scene["confidence"]], [&best["label"], &best["score"]]);
    with_key("other").exits(1).notes("status code: 401");
}
