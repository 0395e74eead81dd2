//! Sends one script to Puppet Server and to pupca. They may differ only as `docs/compatibility.md` says.

use std::collections::BTreeSet;

use pupca_tests::lab::PuppetServer;
use pupca_tests::{Client, Pupca, Response, arg, read};
use serde_json::Value;

use crate::script::{AUTOSIGN_LIST, Script, Step};

#[test]
#[ignore = "needs puppetserver"]
fn pupca_departs_from_puppet_server_exactly_as_documented() {
    let (script, pupca) = (Script::new(), Pupca::empty());
    let (cadir, list) = (pupca.path("cadir"), pupca.file("autosign.conf", AUTOSIGN_LIST));
    script.cadir.write(&cadir, certs_fixtures::Keys::Included);
    let mut reference = PuppetServer::on_cadir(&cadir);
    reference.set("autosign", &list);
    reference.start();
    // Adopted only now, so that both hold the certificate that Puppet Server gave itself.
    pupca.cli(&["init", "--from-cadir", &arg(&cadir)]).success();
    let pupca = pupca.serving(&["--autosign", &format!("list:{list}"), "--reserve", "reserved.*"]);

    let (departures, mut problems) = (documented(), Vec::new());
    let mut unused: BTreeSet<_> = departures.iter().flat_map(|departure| &departure.cases).collect();
    for step in &script.steps {
        let (theirs, ours) = (Answer::to(step, reference.client()), Answer::to(step, pupca.client()));
        for (their_way, our_way) in theirs.differences(&ours) {
            let listed = departures.iter().find_map(|departure| departure.covers(&step.id, their_way, our_way));
            match listed {
                Some(case) => drop(unused.remove(case)),
                None => problems.push(format!(
                    "{}: {their_way} from Puppet Server differs from {our_way} from pupca\n  {:.600}\n  {:.600}",
                    step.id, theirs.content, ours.content
                )),
            }
        }
    }
    problems.extend(unused.iter().map(|case| format!("{case} is documented, but the servers agree on it")));
    assert!(problems.is_empty(), "of {} requests:\n{}", script.steps.len(), problems.join("\n"));
    println!("compared {} requests", script.steps.len());
}

/// What a client can tell about an answer.
struct Answer {
    status: String,
    content_type: String,
    content: String,
}

impl Answer {
    fn to(step: &Step, anonymous: Client) -> Self {
        let client = step.caller.as_ref().map_or(anonymous.clone(), |identity| anonymous.presenting(identity));
        let (status, content_type, text) = match client.try_send(&step.call) {
            Ok(response) => (response.status.to_string(), media_type(&response), response.text()),
            Err(_) => ("failed handshake".into(), String::new(), String::new()),
        };
        let json = serde_json::from_str::<Value>(&text).ok().filter(|value| value.is_object() || value.is_array());
        let content = match (step.fragment, json) {
            (Some(fragment), _) if !text.contains(fragment) => format!("no {fragment:?} in {text:?}"),
            (_, Some(value)) => describe(&value, step.exact),
            _ if step.exact => text.clone(),
            _ if text.starts_with("-----BEGIN") => text.lines().filter(|line| line.starts_with("-----BEGIN")).collect(),
            _ => "any text".into(),
        };
        Self { status, content_type, content }
    }

    /// Each way in which two answers differ. Under different statuses, the bodies are not comparable.
    fn differences<'a>(&'a self, other: &'a Self) -> Vec<(&'a str, &'a str)> {
        if self.status != other.status {
            return vec![(&self.status, &other.status)];
        }
        let types = (self.content_type != other.content_type).then_some((&*self.content_type, &*other.content_type));
        types.into_iter().chain((self.content != other.content).then_some(("body", "body"))).collect()
    }
}

fn media_type(response: &Response) -> String {
    let stated = response.header("content-type").and_then(|value| value.split(';').next()).unwrap_or_default();
    match stated {
        _ if response.body.is_empty() => "nothing".into(),
        "" => "no content type".into(),
        stated => stated.into(),
    }
}

/// A JSON value's keys, with its exact values or only their types. An array is the set of its items.
fn describe(value: &Value, exact: bool) -> String {
    let join = |parts: BTreeSet<String>| Vec::from_iter(parts).join(",");
    match value {
        Value::Object(map) => {
            format!("{{{}}}", join(map.iter().map(|(key, item)| format!("{key}:{}", describe(item, exact))).collect()))
        }
        Value::Array(items) => format!("[{}]", join(items.iter().map(|item| describe(item, exact)).collect())),
        _ if exact => value.to_string(),
        Value::String(_) => "string".into(),
        Value::Number(_) => "number".into(),
        Value::Bool(_) => "boolean".into(),
        Value::Null => "null".into(),
    }
}

/// A row of a table whose columns are the request, each server's answer, the reason, and the script's cases.
struct Departure {
    theirs: String,
    ours: String,
    cases: Vec<String>,
}

impl Departure {
    /// The case that names this step, if the row also states both answers. `caller:*` names all of a caller's steps.
    fn covers(&self, id: &str, theirs: &str, ours: &str) -> Option<&String> {
        let names = |case: &&String| *case == id || case.strip_suffix('*').is_some_and(|prefix| id.starts_with(prefix));
        let states = |cell: &str, answer: &str| cell.to_lowercase().contains(&answer.to_lowercase());
        self.cases.iter().find(names).filter(|_| states(&self.theirs, theirs) && states(&self.ours, ours))
    }
}

fn documented() -> Vec<Departure> {
    let page = read(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/compatibility.md"));
    let row = |line: &str| match line.split('|').map(str::trim).collect::<Vec<_>>()[..] {
        ["", _, theirs, ours, why, cases, ""] if cases.starts_with('`') && !why.is_empty() => {
            let cases = cases.split(',').map(|case| case.trim_matches(['`', ' ']).to_owned()).collect();
            Some(Departure { theirs: theirs.to_owned(), ours: ours.to_owned(), cases })
        }
        _ => None,
    };
    page.lines().filter_map(row).collect()
}
