//! A document as one self-contained page, with no script and nothing to fetch.

use tera::{Context, Tera};

use crate::document::{Document, printable};

pub(crate) fn render(document: &Document) -> tera::Result<String> {
    let mut context = Context::from_serialize(document)?;
    context.insert("style", include_str!("../templates/report.css"));
    templates()?.render("report.html", &context)
}

/// Every template escapes what it is given, in a way that suits both HTML and XML.
pub(crate) fn templates() -> tera::Result<Tera> {
    let mut tera = Tera::default();
    tera.add_raw_templates([
        ("blocks.html", include_str!("../templates/blocks.html")),
        ("report.html", include_str!("../templates/report.html")),
        ("junit.xml", include_str!("../templates/junit.xml")),
    ])?;
    tera.set_escape_fn(|text| {
        let marks =
            [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("'", "&#39;")];
        marks.into_iter().fold(printable(text), |text, (mark, entity)| text.replace(mark, entity))
    });
    Ok(tera)
}
