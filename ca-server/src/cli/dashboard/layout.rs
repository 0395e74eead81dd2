//! The frame around every page.

use super::charts;
use crate::http::api::model::CaStatus;
use maud::{DOCTYPE, Markup, Render, html};
use pupca_policy::printable;

const SECTIONS: [(&str, &str); 6] = [
    ("", "Overview"),
    ("roles", "Roles"),
    ("nodes", "Nodes"),
    ("held", "Held"),
    ("expiry", "Expiry"),
    ("history", "History"),
];

pub struct Page {
    title: String,
    lead: Markup,
    body: Markup,
}

impl Page {
    pub fn new(title: impl ToString, lead: impl Render, body: Markup) -> Self {
        Self { title: title.to_string(), lead: lead.render(), body }
    }

    pub fn finish(self, path: &str, ca: Option<&CaStatus>) -> String {
        let document = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) " · pupca" }
                    link rel="stylesheet" href="style.css";
                    link rel="icon" href="icon.svg";
                }
                body {
                    a.skip href="#main" { "Skip to content" }
                    (masthead(path))
                    main #main {
                        h1 { (self.title) }
                        p.lead { (self.lead) }
                        (self.body)
                    }
                    @if let Some(ca) = ca {
                        footer { "Read-only view of " (ca.chain[0].subject) " at " (super::parts::moment(ca.now)) " UTC" }
                    }
                    (charts::patterns())
                }
            }
        };
        // maud has escaped all markup. This shows line breaks and direction overrides in agents' text for what they are.
        printable(&document.into_string()).into_owned()
    }
}

fn masthead(path: &str) -> Markup {
    html! {
        header {
            div {
                a.brand href="./" { img src="icon.svg" alt="" width="24" height="24"; "pupca" }
                nav aria-label="Sections" {
                    @for (section, title) in SECTIONS {
                        a href={ "./" (section) } aria-current=[(section == path).then_some("page")] { (title) }
                    }
                }
                form role="search" action="nodes" {
                    input type="search" name="q" placeholder="Find a node" aria-label="Find a node";
                }
            }
        }
    }
}
