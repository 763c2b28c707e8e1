//! What each harness lets the model see, a column a harness.

use pickrate_core::discovery::see::{Cut, Shown, Sight, Sights, ToolSight, Visible};
use pickrate_core::text::{brief, count};

use super::Detail;
use crate::document::{Block, Document, Heading, Holds, Table};

const LEGEND: &str = "All is read from the harness's requests. Tokens are estimated at four bytes each. Lengths are in characters.";

pub fn sights(sights: &Sights, detail: Detail) -> Document {
    let fit = if detail == Detail::Page { 6 } else { 3 };
    let tables = sights.sights.len().div_ceil(fit).max(1);
    let has_variants = sights.sights.iter().any(|sight| sight.variant != sights.sights[0].variant);
    let tables = sights
        .sights
        .chunks(sights.sights.len().div_ceil(tables).max(1))
        .filter_map(|sights| side_by_side(sights, has_variants));
    let mut blocks =
        Vec::from_iter([of_the_subject(sights, has_variants)].into_iter().chain(tables));
    blocks.push(Block::Note(LEGEND.into()));
    for sight in &sights.sights {
        let variant =
            if has_variants { format!(", variant {}", sight.variant) } else { String::new() };
        let title = format!("{} with {}{variant}", sight.harness, sight.model);
        let items = remarks(sight);
        blocks.extend((!items.is_empty()).then_some(Block::Titled { title, items }));
    }
    Document { title: format!("pickrate see: {}", sights.server), blocks }
}

/// What happened to the subject, before any word of its rivals.
fn of_the_subject(sights: &Sights, has_variants: bool) -> Block {
    let line = |sight: &Sight| {
        let variant =
            if has_variants { format!("In variant {}, ", sight.variant) } else { String::new() };
        let did = brief(&sight.subject_unshown.join(", and "), 300);
        (!did.is_empty()).then(|| format!("{variant}{} {did}.", sight.harness))
    };
    match Vec::from_iter(sights.sights.iter().filter_map(line)) {
        lines if lines.is_empty() => {
            Block::Text(format!("Nothing of {} was dropped or cut.", sights.server))
        }
        items => {
            Block::Titled { title: format!("What was dropped or cut of {}", sights.server), items }
        }
    }
}

fn side_by_side(sights: &[Sight], has_variants: bool) -> Option<Block> {
    let mut table = Table::new("", &["in the first request"]);
    table.columns.extend(
        sights.iter().map(|sight| Heading { name: sight.harness.clone(), holds: Holds::Figures }),
    );
    let mut row = |name: &str, cell: &dyn Fn(&Sight) -> Option<String>| {
        let cells: Vec<Option<String>> = sights.iter().map(cell).collect();
        if cells.iter().any(Option::is_some) {
            table.push(
                [name.to_owned()]
                    .into_iter()
                    .chain(cells.into_iter().map(|cell| cell.unwrap_or("-".into())))
                    .collect::<Vec<_>>(),
            );
        }
    };
    let tools = |sight: &Sight, wanted: &dyn Fn(&ToolSight) -> bool| {
        sight.tools.iter().filter(|tool| wanted(tool)).count()
    };
    let visible = |sight: &Sight, how| {
        let share =
            format!("{} of {}", tools(sight, &|tool| tool.visible == how), sight.tools.len());
        (!sight.tools.is_empty()).then_some(share)
    };
    let yes = |holds: bool| if holds { "yes" } else { "no" }.to_owned();

    row("model", &|sight| Some(brief(&sight.model, 22)));
    row("variant", &|sight| has_variants.then(|| brief(&sight.variant, 22)));
    row("discovery", &|sight| Some(sight.discovery.clone()));
    row("server is named", &|sight| (!sight.tools.is_empty()).then(|| yes(sight.server_named)));
    row("instructions", &|sight| Some(amount(sight.instructions)));
    row("tools shown whole", &|sight| visible(sight, Visible::Whole));
    row("tools by name only", &|sight| visible(sight, Visible::NameOnly));
    row("tools after a search", &|sight| visible(sight, Visible::AfterSearch));
    row("tools never seen", &|sight| visible(sight, Visible::Never));
    row("descriptions cut", &|sight| {
        let skills = sight.skills.iter().map(|skill| skill.description);
        let cut = skills.filter(|text| text.shown > 0 && text.is_cut()).count();
        Some((tools(sight, &|tool| tool.description.is_cut()) + cut).to_string())
    });
    row("skills by name only", &|sight| {
        let bare = sight
            .skills
            .iter()
            .filter(|skill| skill.listed && skill.description.shown == 0)
            .count();
        (!sight.skills.is_empty()).then(|| format!("{bare} of {}", sight.skills.len()))
    });
    row("harness's own tools", &|sight| Some(sight.builtin_tools.len().to_string()));
    row("tokens, about", &|sight| Some(sight.tokens.to_string()));
    row("  from the server", &|sight| {
        (!sight.tools.is_empty()).then(|| sight.server_tokens.to_string())
    });
    row("a result's text", &|sight| Some(yes(sight.results.as_ref()?.text)));
    row("its structured content", &|sight| Some(yes(sight.results.as_ref()?.structured)));
    row("largest whole result", &|sight| {
        let results = sight.results.as_ref()?;
        Some(format!(
            "{}{}",
            results.largest_whole,
            if results.cuts.is_empty() { " or more" } else { "" }
        ))
    });
    table.block()
}

fn amount(text: Shown) -> String {
    match (text.shown, text.length) {
        (_, 0) => "it has none".into(),
        (0, _) => "not shown".into(),
        (shown, length) if shown == length => "whole".into(),
        (shown, length) => format!("{shown} of {length}"),
    }
}

fn remarks(sight: &Sight) -> Vec<String> {
    let mut remarks = Vec::new();
    let mut remark = |what: &str, of: &dyn Fn(&ToolSight) -> Option<String>| {
        let tools: Vec<String> = sight.tools.iter().filter_map(of).collect();
        remarks.extend(
            (!tools.is_empty()).then(|| format!("{what}: {}.", brief(&tools.join(", "), 600))),
        );
    };
    let is_plain =
        |tool: &ToolSight| tool.shown_as.as_ref().is_some_and(|name| name.ends_with(&tool.name));
    let example = sight.tools.iter().find(|tool| is_plain(tool));
    remark("Names look like this", &|tool| {
        tool.shown_as.clone().filter(|_| example.is_some_and(|example| example.name == tool.name))
    });
    remark("Renamed", &|tool| {
        Some(format!("{} as {}", tool.name, tool.shown_as.as_ref().filter(|_| !is_plain(tool))?))
    });
    remark("Never seen, even in a search for its own name", &|tool| {
        (tool.visible == Visible::Never).then(|| tool.name.clone())
    });
    remark("Descriptions cut", &|tool| {
        tool.description.is_cut().then(|| format!("{} at {}", tool.name, amount(tool.description)))
    });
    remarks.extend(
        sight
            .instructions
            .is_cut()
            .then(|| format!("The instructions are cut at {}.", amount(sight.instructions))),
    );
    remarks.extend(sight.skills.iter().map(|skill| {
        match (skill.listed, skill.description.shown) {
            (false, _) => format!("The skill {} is not listed.", skill.name),
            (true, 0) => format!("The skill {} is listed by name only.", skill.name),
            (true, _) => format!(
                "The skill {} is listed with its description: {}.",
                skill.name,
                amount(skill.description)
            ),
        }
    }));
    remarks.extend(sight.results.iter().flat_map(|results| &results.cuts).map(cut));
    remarks
}

fn cut(cut: &Cut) -> String {
    let kept = match (cut.head, cut.tail) {
        (0, 0) => "none".to_owned(),
        (head, 0) => format!("the first {head}"),
        (0, tail) => format!("the last {tail}"),
        (head, tail) => format!("the first {head} and the last {tail}"),
    };
    let file = if cut.names_a_file { ", and the path of a file" } else { "" };
    format!("Of a result of {}, the model gets {kept}{file}.", count(cut.size, "character"))
}
