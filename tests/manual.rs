//! `completions` and `man`.

use std::process::Command;

use crate::support::{Run, Sandbox};

#[test]
fn bash_completes_an_option_of_a_command() {
    let sandbox = Sandbox::new();
    let script = sandbox.run("completions bash").exits(0).stdout;
    let complete = r"COMP_WORDS=(edge-cli watch --reg); COMP_CWORD=2
        $(complete -p edge-cli | grep -o '_edge\S*') edge-cli --reg watch; echo $COMPREPLY";
    sandbox.write("try.sh", format!("{script}\n{complete}"));
    assert_eq!(
        Run::of(Command::new("bash").arg(sandbox.path("try.sh")))
            .exits(0)
            .stdout,
        "--region\n"
    );
}

#[test]
fn each_command_has_a_man_page() {
    let sandbox = Sandbox::new();
    sandbox
        .run("man")
        .exits(0)
        .prints(".TH edge-cli 1")
        .prints("watch");
    sandbox.run("man -o man1").exits(0);
    assert!(sandbox.text("man1/edge-cli-watch.1").contains("unsure"));
}
