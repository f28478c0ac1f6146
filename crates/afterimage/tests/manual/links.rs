//! No page points to one that is not there.

use std::fs;

use afterimage_testbed::host::paths;

fn anchor(heading: &str) -> String {
    let kept = heading.trim_start_matches(['#', ' ']).chars();
    let kept = kept.filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    kept.collect::<String>().replace(' ', "-").to_lowercase()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let pages = fs::read_dir(paths::workspace().join("docs")).unwrap().map(|it| it.unwrap().path());
    let mut broken = Vec::new();
    for page in pages.filter(|it| it.is_file()).chain([paths::workspace().join("README.md")]) {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let path = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let text = fs::read_to_string(&path).unwrap_or_default();
            let has_heading = text.lines().any(|it| it.starts_with('#') && anchor(it) == wanted);
            if !path.exists() || !(wanted.is_empty() || has_heading) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
