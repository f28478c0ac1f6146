//! Help, completions and the man page.

use std::process::Command;

use crate::support::Afterimage;

fn printed(arguments: &[&str]) -> String {
    Afterimage::command(arguments).run().succeeds().stdout
}

/// Every command from `path` down, with its help.
fn commands(path: &[&str]) -> Vec<(String, String)> {
    let help = printed(&[path, &["--help"]].concat());
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let listed = listed.take_while(|line| !line.is_empty()).filter(|it| !it.starts_with("   "));
    let names = listed.filter_map(|line| line.split_whitespace().next()).filter(|it| *it != "help");
    let mut found: Vec<_> = names.flat_map(|name| commands(&[path, &[name]].concat())).collect();
    found.push(([&["afterimage"], path].concat().join(" "), help));
    found
}

#[test]
fn every_command_has_an_example_and_a_section_in_the_man_page() {
    let (commands, page) = (commands(&[]), printed(&["man"]));
    assert!(commands.iter().any(|(name, _)| name == "afterimage trail serve"));
    for (name, help) in commands {
        let examples = help.split_once("\nExample").unwrap_or_default().1;
        assert!(examples.contains(&name), "{name} has no example");
        assert!(name == "afterimage" || page.contains(&format!(".SH \"{}\"", name.to_uppercase())));
    }
    assert!(page.is_ascii() && page.contains(".TH afterimage 1") && page.contains(r"\-\-listen"));
}

#[test]
fn completions_know_the_commands_and_flags() {
    for shell in ["zsh", "fish"] {
        let script = printed(&["completions", shell]);
        assert!(script.contains("replicate") && script.contains("log-format"), "{shell}");
    }
    let trial = r#"eval "$("$0" completions bash)"
        COMP_WORDS=(afterimage replicate --lis) COMP_CWORD=2
        _afterimage afterimage --lis replicate; echo "${COMPREPLY[@]}""#;
    let bash = Command::new("bash").args(["-c", trial, env!("CARGO_BIN_EXE_afterimage")]).output();
    assert_eq!(String::from_utf8_lossy(&bash.unwrap().stdout), "--listen\n");
    Afterimage::command(&["completions", "csh"]).run().shows_wrong_usage(&["bash, zsh, fish"]);
}

#[test]
fn no_color_turns_colour_off() {
    let coloured = Afterimage::command(&["--help"]).variable("CLICOLOR_FORCE", "1");
    assert!(coloured.run().stdout.contains('\x1b'));
    assert!(!coloured.variable("NO_COLOR", "1").run().stdout.contains('\x1b'));
}
