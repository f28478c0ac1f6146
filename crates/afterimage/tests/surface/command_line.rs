//! Every command, argument and flag, and the exit codes.

use regex_lite::Regex;

use crate::facts::Facts;
use crate::sandbox::Sandbox;

#[test]
fn every_command_keeps_its_arguments_and_flags() {
    let (sandbox, mut facts) = (Sandbox::new(), Facts::default());
    add_help(&mut facts, &sandbox, "");
    add_completions(&mut facts, &sandbox.stdout("completions fish"));
    facts.assert_keeps("command_line.txt");
}

/// What `--help` says of `command` and of every command below it.
fn add_help(facts: &mut Facts, sandbox: &Sandbox, command: &str) {
    let (help, subject) =
        (sandbox.stdout(&format!("{command} --help")), format!("afterimage{command}"));
    let usage = help.lines().find_map(|line| line.strip_prefix("Usage: ")).unwrap();
    let required = usage.split(' ').filter(|word| word.starts_with(['<', '-']));
    facts.add(&subject, format!("requires [{}]", Vec::from_iter(required).join(" ")));

    let note = Regex::new(r"\[(default|possible values): ([^\]]*)\]").unwrap();
    let mut add_entry = |name: &str, description: &str| {
        facts.add(&subject, format!("shows {name}"));
        for found in note.captures_iter(description) {
            for value in found[2].split(", ") {
                facts.add(&subject, format!("{name} has among its {}: {value}", &found[1]));
            }
        }
    };
    for (position, (name, description)) in entries(&help, "Arguments:").iter().enumerate() {
        add_entry(&format!("argument {}, {name}", position + 1), description);
    }
    for (syntax, description) in entries(&help, "Options:") {
        // The name of a flag's value is wording, and its choices are held with the settings.
        let syntax = Regex::new("<[^>]*>").unwrap().replace_all(&syntax, "<>");
        add_entry(&syntax, &description);
    }
    for (name, _) in entries(&help, "Commands:") {
        facts.add(&subject, format!("has the command {name}"));
        if name != "help" {
            add_help(facts, sandbox, &format!("{command} {name}"));
        }
    }
}

/// The entries under a heading of `help`, each with its description on one line.
fn entries(help: &str, heading: &str) -> Vec<(String, String)> {
    let section = help.lines().skip_while(|line| *line != heading).skip(1);
    let mut entries = Vec::<(String, String)>::new();
    for line in section.take_while(|line| !line.is_empty()) {
        let text = line.trim_start();
        if line.len() - text.len() <= 6 {
            let (name, description) = text.split_once("  ").unwrap_or((text, ""));
            entries.push((name.to_owned(), description.to_owned()));
        } else {
            entries.last_mut().unwrap().1 += &format!(" {text}");
        }
    }
    entries
}

/// Unlike `--help`, the completions list hidden flags too.
fn add_completions(facts: &mut Facts, fish: &str) {
    let option = Regex::new(concat!(
        r"using_subcommand (\w+)(?:; and __fish_seen_subcommand_from( \w+))?[^\x22]*\x22",
        r"(?: -s \w)? -l ([\w-]+)(?: -d '(?:[^'\\]|\\.)*')?( -r)?"
    ));
    for found in option.unwrap().captures_iter(fish) {
        let action = found.get(2).map_or("", |it| it.as_str());
        let value = if found.get(4).is_some() { "with a value" } else { "alone" };
        facts.add(
            &format!("afterimage {}{action}", &found[1]),
            format!("accepts --{} {value}", &found[3]),
        );
    }
}

#[test]
fn every_outcome_keeps_its_exit_code() {
    let (sandbox, mut facts) = (Sandbox::new(), Facts::default());
    let table = "CREATE TABLE part (id INTEGER PRIMARY KEY)";
    sandbox.sqlite("shop.db", &format!("{table}; INSERT INTO part VALUES (1)"));
    sandbox.sqlite("other.db", &format!("{table}; INSERT INTO part VALUES (2)"));
    sandbox.write("broken.xml", "<DEKafkaMessage><Header>");
    sandbox.write("broken.sqd", "DATASTORE ;");
    sandbox.write("broken.toml", "name = ");
    sandbox.write("shop.toml", "source.url = 'sqlite:shop.db'\ntarget.url = 'sqlite:copy.db'");
    // They run in this order, each on what the earlier ones left.
    for line in [
        "",
        "--help",
        "--version",
        "man",
        "completions zsh",
        "completions csh",
        "unheard-of",
        "replicate",
        "replicate sqlite:shop.db - --unheard-of",
        "replicate sqlite:shop.db - --set unheard_of=1",
        "replicate sqlite:shop.db - --set load",
        "replicate sqlite:shop.db - --load unheard-of",
        "replicate sqlite:shop.db - --format unheard-of",
        "replicate sqlite:shop.db - --listen 70000",
        "replicate sqlite:shop.db - --script broken.sqd",
        "replicate sqlite:shop.db - --once --tables absent",
        "replicate sqlite:shop.db sqlite:shop.db",
        "replicate unheard-of://localhost/shop -",
        "replicate --config absent.toml",
        "replicate --config broken.toml",
        "replicate absent.xml -",
        "replicate broken.xml -",
        "replicate sqlite:absent.db - --once",
        "replicate sqlite:shop.db sqlite:other.db --once --name clash",
        "remove sqlite:shop.db sqlite:other.db --name clash",
        "check sqlite:shop.db sqlite:other.db",
        "check sqlite:shop.db sqlite:copy.db",
        "replicate sqlite:shop.db sqlite:copy.db --once",
        "replicate --config shop.toml --once",
        "replicate --reload sqlite:shop.db sqlite:copy.db --once",
        "status sqlite:shop.db sqlite:copy.db",
        "status sqlite:absent.db sqlite:copy.db",
        "verify sqlite:shop.db sqlite:copy.db",
        "verify sqlite:shop.db sqlite:other.db",
        "verify sqlite:shop.db sqlite:other.db --force",
        "verify sqlite:shop.db sqlite:other.db --repair --force",
        "verify sqlite:shop.db broken.xml",
        "parked list sqlite:copy.db",
        "parked export sqlite:copy.db 7",
        "parked discard sqlite:copy.db",
        "schema sqlite:shop.db",
        "schema sqlite:shop.db --as sql",
        "sql sqlite:shop.db VALUES(1)",
        "sql sqlite:shop.db nonsense",
        "sql broken.xml VALUES(1)",
        "trail list absent",
        "sql sqlite:other.db --trail audit VALUES(1)",
        "trail check audit",
        "trail show audit 7",
        "trail purge audit --before yesterday",
        "trail serve audit",
        "remove sqlite:shop.db sqlite:copy.db",
        "remove sqlite:shop.db sqlite:copy.db --name absent",
    ] {
        let code = sandbox.run(line).status.code().unwrap();
        facts.add(format!("afterimage {line}").trim_end(), format!("exits with {code}"));
    }
    facts.assert_keeps("exit_codes.txt");
}
