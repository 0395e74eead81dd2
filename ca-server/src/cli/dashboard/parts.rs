//! The small pieces that pages share.

use super::Visit;
use crate::cli::output::date;
use indicatif::HumanCount;
use maud::{Markup, Render, html};
use pupca_policy::{Certname, Time};
use std::fmt::Display;

/// Rows on a page of a listing.
const ROWS: &str = "50";

pub fn href(page: &str, query: &[(&str, &str)]) -> String {
    format!("{page}?{}", serde_urlencoded::to_string(query).unwrap_or_default())
}

pub fn node_link(name: &Certname) -> Markup {
    html! { a.name href=(href("node", &[("name", name)])) { (name) } }
}

/// `12,345`.
pub fn number(count: u64) -> String {
    HumanCount(count).to_string()
}

/// A state, verdict or kind of event. Its colour and sign only repeat what the word says.
pub fn badge(word: impl Display) -> Markup {
    toned(tone(&word.to_string()), word)
}

pub fn toned(tone: &str, word: impl Display) -> Markup {
    html! { span.badge.(tone) { (word) } }
}

pub fn tone(word: &str) -> &'static str {
    match word {
        "signed" | "safe" | "proven" | "issued" | "confirmed" => "good",
        "requested" | "unverified" | "unproven" => "warn",
        "revoked" | "unsafe" | "expired" | "cleaned" | "conflict" | "legacy-revoked" => "bad",
        _ => "plain",
    }
}

/// A message of the API's, whose commands are between backticks.
pub fn prose(text: &str) -> Markup {
    html! { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

pub fn or_dash(value: Option<impl Render>) -> Markup {
    html! { @if let Some(value) = value { (value) } @else { span.dim { "–" } } }
}

pub fn moment(time: Time) -> Markup {
    html! { time datetime=(time) { (time.civil().strftime("%Y-%m-%d %H:%M")) } }
}

/// `3d ago`, `in 5y`.
pub fn relative(time: Time, now: Time) -> String {
    if time > now { format!("in {}", (time - now).rough()) } else { format!("{} ago", (now - time).rough()) }
}

pub fn day(time: Time, now: Time) -> Markup {
    html! { time datetime=(time) title=(time) { (date(time)) " " span.dim { (relative(time, now)) } } }
}

/// A titled box, with a link to the page that has more.
pub fn card(title: &str, more: Option<(&str, &str)>, body: Markup) -> Markup {
    html! {
        section.card {
            div.heading { h2 { (title) } @if let Some((href, text)) = more { a href=(href) { (text) } } }
            (body)
        }
    }
}

pub fn nothing(text: &str) -> Markup {
    html! { p.nothing { (prose(text)) } }
}

/// Columns whose title starts with `#` hold numbers. It scrolls sideways, also by keyboard, if the window is narrow.
pub fn table(label: &str, columns: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll role="region" aria-label=(label) tabindex="0" {
            table {
                thead { tr {
                    @for column in columns { th.number[column.starts_with('#')] scope="col" { (column.trim_start_matches('#')) } }
                } }
                tbody { (rows) }
            }
        }
    }
}

impl Visit<'_> {
    /// A form's text field, holding what the query has for it.
    pub fn field(&self, label: &str, name: &str, example: &str) -> Markup {
        html! { label { (label) input type="text" name=(name) value=[self.get(name)] placeholder=(example) spellcheck="false"; } }
    }

    /// A form's choice, which is `unset` by default.
    pub fn choice(&self, label: &str, name: &str, unset: &str, options: &[impl Display]) -> Markup {
        html! {
            div {
                label for=(name) { (label) }
                select #(name) name=(name) {
                    option value="" { (unset) }
                    @for option in options.iter().map(ToString::to_string) {
                        option selected[self.get(name) == Some(&option)] { (option) }
                    }
                }
            }
        }
    }

    pub fn filters(&self, page: &str, fields: Markup) -> Markup {
        html! {
            form.card.filters action=(page) {
                (fields)
                div.buttons { button { "Apply" } @if !self.query.is_empty() { a href=(page) { "Clear" } } }
            }
        }
    }

    pub fn pager(&self, page: &str, next: Option<&str>) -> Markup {
        let query = self.without(&["cursor"]);
        html! {
            @if next.is_some() || self.get("cursor").is_some() {
                nav.pager aria-label="Pages" {
                    @if self.get("cursor").is_some() { a href=(href(page, &query)) { "First page" } }
                    @if let Some(next) = next {
                        a rel="next" href=(href(page, &[&query[..], &[("cursor", next)]].concat())) { "Next page" }
                    }
                }
            }
        }
    }

    /// One page of a listing of the API's, from the query's cursor.
    pub async fn listing<T: serde::de::DeserializeOwned>(
        &self,
        path: &str,
        order: &str,
        filter: &[(&str, &str)],
    ) -> anyhow::Result<crate::http::api::model::Page<T>> {
        let paging = [("limit", ROWS), ("order", order), ("cursor", self.get("cursor").unwrap_or(""))];
        self.client.page(path, &paging, &filter).await
    }
}
