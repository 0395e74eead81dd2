//! Charts, as inline SVG. Widths are percentages, so they fit any window while their text keeps its size. Neighbouring
//! series differ in texture as well as colour, and every figure is also written out.

use super::parts::number;
use maud::{Markup, html};

/// The height of the tallest column, and of the room above it for its figure.
const COLUMN: f64 = 130.0;
const HEADROOM: f64 = 20.0;

/// How a series is painted: a class of the style sheet, and a texture over it.
#[derive(Clone, Copy)]
pub struct Paint(&'static str, Option<&'static str>);

impl Paint {
    pub const CURRENT: Self = Self("current", None);
    pub const BETWEEN: Self = Self("between", Some("url(#dots)"));
    pub const LEGACY: Self = Self("legacy", Some("url(#stripes)"));
    pub const GOOD: Self = Self("good", None);
    pub const WARN: Self = Self("warn", Some("url(#dots)"));
    pub const BAD: Self = Self("bad", Some("url(#stripes)"));

    /// `x` and `width` are percentages.
    fn rect(self, x: f64, width: f64, y: f64, height: f64) -> Markup {
        let (x, width, y, height) =
            (format!("{x:.2}%"), format!("{width:.2}%"), format!("{y:.1}"), format!("{height:.1}"));
        html! {
            rect.(self.0) x=(x) width=(width) y=(y) height=(height) {}
            @if let Some(texture) = self.1 { rect fill=(texture) x=(x) width=(width) y=(y) height=(height) {} }
        }
    }

    pub fn swatch(self) -> Markup {
        html! { svg.swatch aria-hidden="true" width="14" height="14" { (self.rect(0.0, 100.0, 0.0, 14.0)) } }
    }
}

pub struct Slice {
    pub label: &'static str,
    pub count: u64,
    pub paint: Paint,
    pub href: Option<String>,
}

pub struct Column {
    pub title: String,
    pub label: String,
    /// Whether its label is kept in a narrow window.
    pub is_major: bool,
    pub slices: [Slice; 2],
}

impl Slice {
    pub fn new(label: &'static str, count: u64, paint: Paint) -> Self {
        Self { label, count, paint, href: None }
    }
}

pub fn patterns() -> Markup {
    html! {
        svg.patterns aria-hidden="true" width="0" height="0" {
            pattern #stripes width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)" {
                rect width="1.5" height="6" {}
            }
            pattern #dots width="5" height="5" patternUnits="userSpaceOnUse" { circle cx="2.5" cy="2.5" r="1" {} }
        }
    }
}

fn total(slices: &[Slice]) -> u64 {
    slices.iter().map(|slice| slice.count).sum()
}

fn describe(slices: &[Slice]) -> String {
    crate::cli::output::joined(slices.iter().map(|slice| format!("{}: {}", slice.label, slice.count)), ", ")
}

/// Each slice that is not empty, with its start and its length, where `whole` is 100.
fn stacked(slices: &[Slice], whole: u64) -> impl Iterator<Item = (&Slice, f64, f64)> {
    slices.iter().filter(|slice| slice.count > 0).scan(0.0, move |end, slice| {
        let length = slice.count as f64 * 100.0 / whole as f64;
        *end += length;
        Some((slice, *end - length, length))
    })
}

/// The first slice's share, rounded down so that 100% means all.
pub fn share(slices: &[Slice]) -> String {
    (slices[0].count * 100).checked_div(total(slices)).map_or_else(|| "–".into(), |share| format!("{share}%"))
}

pub fn bar(slices: &[Slice]) -> Markup {
    html! {
        svg.bar role="img" aria-label=(describe(slices)) width="100%" height="12" {
            @for (slice, start, length) in stacked(slices, total(slices)) { (slice.paint.rect(start, length, 0.0, 12.0)) }
        }
    }
}

/// A ring with the first slice's share in the middle.
pub fn ring(slices: &[Slice], caption: &str) -> Markup {
    let arc = |class: &str, texture: Option<&str>, start: f64, length: f64| {
        html! {
            circle class=(class) stroke=[texture] cx="100" cy="100" r="84" pathLength="100" transform="rotate(-90 100 100)"
                stroke-dasharray=(format!("{length:.2} 100")) stroke-dashoffset=(format!("-{start:.2}")) {}
        }
    };
    html! {
        svg.ring role="img" aria-label=(describe(slices)) viewBox="0 0 200 200" {
            (arc("track", None, 0.0, 100.0))
            @for (slice, start, length) in stacked(slices, total(slices)) {
                (arc(slice.paint.0, None, start, length))
                @if slice.paint.1.is_some() { (arc("", slice.paint.1, start, length)) }
            }
            text.figure x="100" y="106" { (share(slices)) }
            text x="100" y="130" { (caption) }
        }
    }
}

pub fn legend(slices: &[Slice]) -> Markup {
    html! {
        ul.legend {
            @for slice in slices {
                li {
                    (slice.paint.swatch())
                    @if let Some(href) = &slice.href { a href=(href) { (slice.label) } } @else { span { (slice.label) } }
                    b { (number(slice.count)) }
                }
            }
        }
    }
}

pub fn columns(label: &str, columns: &[Column]) -> Markup {
    let tallest = columns.iter().map(|column| total(&column.slices)).max().unwrap_or(0);
    let (step, floor) = (100.0 / columns.len() as f64, HEADROOM + COLUMN);
    let height = |share: f64| share * COLUMN / 100.0;
    html! {
        svg.columns role="group" aria-label=(label) width="100%" height=(floor + 24.0) {
            @for (column, left) in columns.iter().zip((0..).map(|index| f64::from(index) * step)) {
                @let (middle, sum) = (format!("{:.2}%", left + step / 2.0), total(&column.slices));
                g role="img" {
                    title { (column.title) ". " (describe(&column.slices)) }
                    @for (slice, start, length) in stacked(&column.slices, tallest) {
                        // A single certificate must show beside thousands.
                        @let drawn = height(length).max(2.0);
                        (slice.paint.rect(left + step * 0.14, step * 0.72, floor - height(start) - drawn, drawn))
                    }
                    @if sum > 0 {
                        @let top = floor - height(sum as f64 * 100.0 / tallest as f64) - 7.0;
                        text.figure.major[sum == tallest] x=(middle) y=(format!("{top:.0}")) { (number(sum)) }
                    }
                    text.major[column.is_major] x=(middle) y=(floor + 18.0) { (column.label) }
                }
            }
            line x1="0" x2="100%" y1=(floor) y2=(floor) {}
        }
    }
}
