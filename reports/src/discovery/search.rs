//! How often a search returned the server, and for each miss, why not.

use indexmap::IndexMap;
use pickrate_core::discovery::search::{
    FLOOR, QueryRow, RankChange, SearchResults, SummaryRow, WordPlace,
};
use pickrate_core::text::{brief, count, first_few};

use crate::document::{Block, Document, Row, Table, Tone};

const LEGEND: &str = "`surfaced`: any of the server's tools came back. `shortlisted`: a wanted tool did. `first`: it was the best. \
Controls should find nothing of the server.";

/// How many of each list's items are shown. The JSON has them all.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Screen = 1,
    Terminal = 10,
    Page = 1_000,
}

/// A harness, model and variant.
type Arm<'a> = (&'a str, Option<&'a str>, &'a str);

pub fn searches(results: &SearchResults, detail: Detail) -> Document {
    let mut arms: IndexMap<Arm<'_>, Vec<&QueryRow>> = IndexMap::new();
    results.results.iter().for_each(|row| {
        arms.entry((&row.harness, row.model.as_deref(), &row.variant)).or_default().push(row)
    });
    let has_variants = arms.keys().any(|arm| arm.2 != results.results[0].variant);
    let title = |(harness, model, variant): Arm<'_>| {
        let model =
            model.filter(|_| arms.keys().any(|other| other.0 == harness && other.1 != model));
        let model = model.map(|model| format!(" with {model}"));
        let variant = has_variants.then(|| format!(", variant {variant}"));
        format!("{harness}{}{}", model.unwrap_or_default(), variant.unwrap_or_default())
    };

    let mut blocks = Vec::from_iter(
        arms.iter().take(4 * detail as usize).filter_map(|(arm, rows)| answer(&title(*arm), rows)),
    );
    blocks.extend(summary(results, &title, has_variants, detail));
    let mut shown = Vec::from_iter(&arms);
    if detail == Detail::Screen {
        shown.sort_by_key(|(_, rows)| {
            std::cmp::Reverse(rows.iter().filter(|row| row.went_wrong()).count())
        });
        shown.truncate(1);
    }
    for (arm, rows) in shown {
        let found = findings(results, *arm, rows, detail);
        blocks.extend(
            (!found.is_empty()).then(|| Block::Heading(title(*arm))).into_iter().chain(found),
        );
    }
    blocks.extend((detail == Detail::Screen).then(|| {
        Block::Note(
            "`--all` lists more, for every harness and group. `-o FILE.html` has every query."
                .into(),
        )
    }));
    Document { title: format!("pickrate search: {}", results.server), blocks }
}

fn answer(arm: &str, rows: &[&QueryRow]) -> Option<Block> {
    let of = |is_control| {
        let own = || rows.iter().filter(move |row| row.is_control() == is_control);
        Some((own().filter(|row| row.went_wrong()).count(), own().count()))
            .filter(|(_, all)| *all > 0)
    };
    let parts = [
        of(false).map(|(missed, all)| {
            format!(
                "{} of {all} {} found the right tool",
                all - missed,
                if all == 1 { "query" } else { "queries" }
            )
        }),
        of(true)
            .map(|(drawn, all)| format!("{drawn} of {} found the server", count(all, "control"))),
    ];
    let text = Vec::from_iter(parts.into_iter().flatten()).join(", and ");
    let tone = if rows.iter().any(|row| row.went_wrong()) { Tone::Neutral } else { Tone::Good };
    (!text.is_empty()).then(|| Block::answer(tone, format!("{arm}:"), text + "."))
}

fn findings(
    results: &SearchResults,
    arm: Arm<'_>,
    rows: &[&QueryRow],
    detail: Detail,
) -> Vec<Block> {
    let wrong =
        |control| rows.iter().filter(move |row| row.went_wrong() && row.is_control() == control);
    let words = results
        .suggestions
        .iter()
        .filter(|word| (&*word.harness, &*word.variant) == (arm.0, arm.2))
        .map(|word| {
            let tool = word.tool.as_deref().unwrap_or("a tool that fits");
            format!(
                "\"{}\" in {tool} wins {}: {}",
                word.word,
                word.wins.len(),
                brief(&word.wins.join("; "), 120)
            )
        });
    let changes = || {
        results
            .changes
            .iter()
            .filter(|change| (&*change.harness, change.model.as_deref(), &*change.variant) == arm)
    };
    let lists = [
        list("Misses", wrong(false).map(|row| miss(row)), detail),
        list("Controls that found the server", wrong(true).map(|row| attracted(row)), detail),
        list(
            "Words that would win misses and attract no control",
            words.filter(|_| wrong(false).any(|row| row.why.is_some())),
            detail,
        ),
        list(
            "Better than in the control",
            changes().filter(|change| change.better).map(moved),
            detail,
        ),
        list(
            "Worse than in the control",
            changes().filter(|change| !change.better).map(moved),
            detail,
        ),
        list("Rivals that came first", rivals(results, arm).into_iter(), detail),
    ];
    let mut blocks: Vec<Block> = lists
        .into_iter()
        .flatten()
        .take(if detail == Detail::Screen { 3 } else { usize::MAX })
        .collect();
    blocks.extend((detail == Detail::Page).then(|| every_query(rows)));
    blocks
}

fn summary(
    results: &SearchResults,
    title: &dyn Fn(Arm<'_>) -> String,
    has_variants: bool,
    detail: Detail,
) -> Vec<Block> {
    let mut table =
        Table::new("", &["harness", "queries", ">count", ">surfaced", ">shortlisted", ">first"]);
    let own: Vec<&SummaryRow> = results.summary.iter().filter(|row| row.under_test).collect();
    let arm = |row: &SummaryRow| title((&row.harness, row.model.as_deref(), &row.variant));
    for rows in own.chunk_by(|a, b| (arm(a), a.control) == (arm(b), b.control)) {
        // A group that is all the queries would repeat their total.
        let only = Some(rows)
            .filter(|rows| rows.len() == 2 && rows[0].queries == rows[1].queries)
            .map(|rows| &rows[1..]);
        let groups = if detail == Detail::Screen { 1 } else { usize::MAX };
        for (place, row) in only.unwrap_or(rows).iter().take(groups).enumerate() {
            let share = |part: usize| {
                let share = format!("({:.0}%)", (100 * part) as f64 / row.queries as f64);
                format!("{part} {share:>6}")
            };
            let unless_control = |part| if row.control { String::new() } else { share(part) };
            let name = match (row.group.as_deref(), row.control) {
                (Some(group), true) if group != "control" => format!("control: {group}"),
                (group, _) => group.unwrap_or("all").to_owned(),
            };
            let is_first = place == 0 && (!row.control || own.iter().all(|row| row.control));
            let harness = if is_first { arm(row) } else { String::new() };
            let cells = vec![
                harness,
                name,
                row.queries.to_string(),
                share(row.surfaced),
                unless_control(row.shortlisted),
                share(row.first),
            ];
            table.rows.push(Row { cells, minor: place > 0, plot: None });
        }
    }
    let offline = if results.offline {
        " Ranked offline: a harness's own results can differ by version and model."
    } else {
        ""
    };
    let mut blocks =
        Vec::from_iter(table.block().into_iter().chain([Block::Note([LEGEND, offline].concat())]));
    if has_variants {
        let better = results.changes.iter().filter(|change| change.better).count();
        let worse = results.changes.len() - better;
        blocks.push(Block::Text(format!(
            "Against the control, {} better and {worse} worse.",
            count(better, "result")
        )));
    }
    if results.results.iter().all(|row| row.group.as_deref() == Some(FLOOR)) {
        blocks.push(Block::Warning(
            "These queries are the tools' own names, so this is a floor that any wording should \
             clear, and agents' words will do worse. Pass --queries FILE, or --from-job."
                .into(),
        ));
    }
    blocks.extend(results.warnings.iter().cloned().map(Block::Warning));
    blocks
}

fn list(title: &str, mut items: impl Iterator<Item = String>, detail: Detail) -> Option<Block> {
    let mut shown: Vec<String> = items.by_ref().take(detail as usize).collect();
    let more = items.count();
    let title = format!("{title} ({})", shown.len() + more);
    let elsewhere = if detail == Detail::Page { "--json" } else { "-o FILE.html" };
    shown.extend(
        (more > 0 && detail != Detail::Screen)
            .then(|| format!("{more} more, which {elsewhere} lists")),
    );
    (!shown.is_empty()).then_some(Block::Titled { title, items: shown })
}

fn places(words: &[WordPlace]) -> String {
    let place = |word: &WordPlace| {
        format!(
            "\"{}\" in the {}",
            word.word,
            word.fields.iter().map(|field| field.name()).collect::<Vec<_>>().join(" and ")
        )
    };
    first_few(words.iter().map(place), 6, ", ")
}

fn miss(row: &QueryRow) -> String {
    let wanted =
        if row.wanted == ["*"] { "the server".to_owned() } else { row.wanted.join(" or ") };
    let mut text = format!("\"{}\" missed {wanted}", brief(&row.query, 120));
    let scored = row
        .why
        .iter()
        .filter(|why| !why.winner_scored.is_empty())
        .map(|why| format!(" ({})", places(&why.winner_scored)));
    text += &match row.tools.as_slice() {
        [] => ": nothing came back.".to_owned(),
        [winner] => format!(", beaten by {winner}{}.", scored.collect::<String>()),
        [winner, rest @ ..] => {
            format!(", beaten by {winner}{} and {} more.", scored.collect::<String>(), rest.len())
        }
    };
    let Some(why) = &row.why else { return text };
    if let Some(cause) = &why.left_out {
        return format!("{text} No search returns it: {cause}.");
    }
    let lacks = first_few(why.lacks.iter().map(|word| format!("\"{word}\"")), 10, ", ");
    text += &match (&why.tool, lacks.is_empty()) {
        (_, true) if why.unspaced => " The query has no spaces between its words, and searches \
                                      are made for English. Add English keywords to the \
                                      description, and try those."
            .to_owned(),
        (Some(tool), true) => {
            format!(" {tool} has every word that matters, and scores too little.")
        }
        (Some(tool), false) => format!(" {tool} lacks {lacks}."),
        (None, true) => String::new(),
        (None, false) => format!(" No tool has {lacks}."),
    };
    text.extend(
        (!why.unindexed.is_empty())
            .then(|| format!(" This harness does not search {}.", places(&why.unindexed))),
    );
    text + if row.by_chance { " It ties at the cut-off, so it comes back at times." } else { "" }
}

fn attracted(row: &QueryRow) -> String {
    let rank = row.rank.unwrap_or(1);
    let scored = row
        .why
        .iter()
        .filter(|why| !why.winner_scored.is_empty())
        .map(|why| format!(", for {}", places(&why.winner_scored)));
    format!(
        "\"{}\" found {} at {rank}{}.",
        brief(&row.query, 120),
        row.tools[rank - 1],
        scored.collect::<String>()
    )
}

fn rank(rank: Option<usize>) -> String {
    rank.map_or("not found".into(), |rank| rank.to_string())
}

fn moved(change: &RankChange) -> String {
    let control = if change.wanted == ["-"] { ", a control" } else { "" };
    format!(
        "\"{}\"{control}: {} → {}",
        brief(&change.query, 120),
        rank(change.before),
        rank(change.after)
    )
}

fn rivals(results: &SearchResults, arm: Arm<'_>) -> Vec<String> {
    let rows = results
        .summary
        .iter()
        .filter(|row| (&*row.harness, row.model.as_deref(), &*row.variant) == arm);
    let rows = rows.filter(|row| !row.under_test && row.group.is_none() && row.first > 0);
    rows.map(|row| {
        format!(
            "{} in {} of {}, and it came back in {}",
            row.server, row.first, row.queries, row.surfaced
        )
    })
    .collect()
}

fn every_query(rows: &[&QueryRow]) -> Block {
    let mut table =
        Table::new("", &["~query", "wanted", ">rank", "~what came back, the best first"]);
    for row in rows.iter().take(Detail::Page as usize) {
        table.push([
            brief(&row.query, 200),
            row.wanted.join(", "),
            rank(row.rank),
            brief(&row.tools.join(", "), 600),
        ]);
    }
    Block::Folded {
        summary: match table.rows.len() {
            shown if shown < rows.len() => format!("Query by query ({shown} of {})", rows.len()),
            all => format!("Query by query ({all})"),
        },
        blocks: table.block().into_iter().collect(),
    }
}
