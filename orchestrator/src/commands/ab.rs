//! `ab`: the control against one other wording.

use pickrate_core::experiment::ab;
use pickrate_core::job::{Purpose, StopRule};
use pickrate_core::results::{SCHEMA, VariantChanges};
use pickrate_core::stats::Amount;
use pickrate_core::subject::Subject;
use pickrate_core::suite::{Overrides, Suite, Variant};
use pickrate_core::text;
use pickrate_reports::{Block, Document, Tone, terminal};
use serde_json::json;

use super::{Context, output, run};
use crate::cli::{AbArgs, Outputs};
use crate::error::{Error, Exit, Result};
use crate::git;
use crate::setup::check_price;
use crate::suites::{self, Loaded};

/// The most lines of a diff that is printed before the job.
const SHORT_DIFF: usize = 8;

pub(super) async fn ab(context: &Context, args: AbArgs) -> Result<Exit> {
    let overrides = Overrides { variants: Vec::new(), ..args.job.overrides() };
    let mut loaded = suites::load(&args.job.suite, &overrides, args.job.trust())?;
    loaded.inputs.extend(
        args.instructions.iter().chain(&args.catalog).filter_map(|path| path.canonicalize().ok()),
    );
    let control = control(&loaded.suite, &args)?.clone();
    if args.sections {
        let arms = ab::without_each_section(&control)?;
        loaded.suite.variants = std::iter::once(control).chain(arms).collect();
        loaded.suite.validate()?;
        // No stop rule: every section is to have as many runs as the others.
        return run::start(context, loaded, Purpose::Ab(None), &args.job).await;
    }
    let suite = &loaded.suite;
    let (control, challenger) = match &args.against {
        Some(commit) => {
            let earlier = earlier_wording(&loaded, &control, commit, &args)?;
            (Variant { name: "base".into(), ..earlier }, Variant { name: "new".into(), ..control })
        }
        None if args.without => {
            let name = if control.name == "without" { "with".into() } else { control.name.clone() };
            (
                Variant { name: "without".into(), without: true, ..control.clone() },
                Variant { name, ..control },
            )
        }
        None => (control.clone(), challenger(suite, &control, &args)?),
    };
    let changes = ab::changes(&control, &challenger);
    match &args.against {
        Some(commit) if changes.is_empty() => {
            return report_no_change(context, &loaded, commit, &args);
        }
        _ if control.without || challenger.without => {}
        _ if changes.is_empty() => {
            output::warn("the two arms are the same, so any difference between them is chance")
        }
        _ => show(
            VariantChanges { variant: challenger.name.clone(), changes },
            args.job.dry_run || args.job.execution.outputs.all,
        ),
    }

    let suite = &mut loaded.suite;
    suite.variants = vec![control, challenger];
    suite.validate()?;
    let rule = StopRule::new(suite, args.on.as_deref(), args.margin.unwrap_or(0.0))
        .map_err(|cause| Error::Usage(format!("--on: {cause}")))?;
    if rule.amount == Some(Amount::Cost) {
        let flag = format!("--on {}:cost", rule.class);
        suite.agents.iter().try_for_each(|agent| check_price(suite, &agent.model, &flag))?;
    }
    if args.job.ablate {
        run::add_ablations(suite)?;
    }
    // `--ablate` gets no stop rule: stopping on the whole change would leave its parts with too few runs to say anything.
    run::start(context, loaded, Purpose::Ab((!args.job.ablate).then_some(rule)), &args.job).await
}

/// The variant that the job starts from. One that is to be changed must have a subject to change.
fn control<'a>(suite: &'a Suite, args: &AbArgs) -> Result<&'a Variant> {
    let leaves_out = args.without || args.sections;
    let rewords = args.against.is_some() || args.instructions.is_some() || args.catalog.is_some();
    let control = match &args.control {
        Some(name) => variant(suite, "--control", name)?,
        None if leaves_out || rewords => suite.first_with_the_subject(),
        None => &suite.variants[0],
    };
    if leaves_out && (control.without || control.subject == Subject::Nothing) {
        let name = &control.name;
        return Err(Error::Usage(format!("the variant `{name}` has no subject to leave out")));
    }
    Ok(control)
}

/// Says what is about to be tested. A long diff is only named, unless it is wanted `in_full`.
fn show(changes: VariantChanges, in_full: bool) {
    let what = Vec::from_iter(changes.changes.iter().map(|change| &*change.what)).join("; ");
    let brief = format!(
        "`{}` changes {}. `--dry-run` prints the diff.",
        changes.variant,
        text::brief(&what, 200)
    );
    let diff = terminal::render(&Document {
        title: String::new(),
        blocks: pickrate_reports::changes(&[changes]),
    });
    output::note(if in_full || diff.lines().count() <= SHORT_DIFF {
        console::strip_ansi_codes(&diff)
    } else {
        brief.into()
    });
}

/// `current`, as the suite worded it in `commit`. All else, such as the prompts and the replies, is today's.
fn earlier_wording(
    loaded: &Loaded,
    current: &Variant,
    commit: &str,
    args: &AbArgs,
) -> Result<Variant> {
    let failed =
        |cause: &dyn std::fmt::Display| Error::Usage(format!("--against {commit}: {cause}"));
    let checkout = git::check_out(&loaded.folder, commit).map_err(|cause| failed(&cause))?;
    let file = checkout.path().join(&loaded.source);
    if !file.is_file() {
        return Err(failed(&format!(
            "that commit has no {}, so there is no earlier wording",
            loaded.source
        )));
    }
    let earlier = suites::wordings(&file, args.job.trust());
    let earlier = earlier.map_err(|problem| {
        failed(&problem.to_string().replace(&format!("{}/", checkout.path().display()), ""))
    })?;
    let project = suites::project_of(&loaded.folder);
    if let Some(path) =
        earlier.inputs.iter().find(|path| path.starts_with(project) && loaded.inputs.contains(path))
    {
        return Err(failed(&format!(
            "the suite reaches {} by an absolute path, and so would read today's file; make the path relative",
            path.display()
        )));
    }
    let mut variants = earlier.variants;
    let place = variants.iter().position(|variant| variant.name == current.name);
    let place = place.or(variants.iter().position(|variant| !variant.without)).unwrap_or(0);
    Ok(ab::as_it_was(&loaded.suite, current, variants.swap_remove(place), &args.renamed)?)
}

fn report_no_change(
    context: &Context,
    loaded: &Loaded,
    commit: &str,
    args: &AbArgs,
) -> Result<Exit> {
    let outputs = &args.job.execution.outputs;
    output::check(outputs, &loaded.inputs)?;
    let files =
        outputs.files.iter().filter(|(_, format)| format.takes_any_document()).cloned().collect();
    let control = args.control.as_ref().unwrap_or(&loaded.suite.first_with_the_subject().name);
    let others = match loaded.suite.variants.len() {
        1 => String::new(),
        _ => {
            format!(" Only the variant `{control}` was compared; `--control NAME` chooses another.")
        }
    };
    let answer = Block::answer(
        Tone::Neutral,
        "Nothing was run:",
        format!("the wording is the same as in {commit}.{others}"),
    );
    let document = |_| Document {
        title: format!("pickrate: {}", loaded.suite.name),
        blocks: vec![answer.clone()],
    };
    let json = json!({"schema": SCHEMA, "unchanged": true, "against": commit, "decisions": []});
    output::deliver_document(&context.global, &json, document, &Outputs { files, all: false })
        .map(|()| Exit::Done)
}

/// The variant to compare with the control: the control reworded by the flags, or else one of the suite's own.
fn challenger(suite: &Suite, control: &Variant, args: &AbArgs) -> Result<Variant> {
    let reworded = args.instructions.is_some() || args.catalog.is_some();
    let others: Vec<&Variant> =
        suite.variants.iter().filter(|variant| variant.name != control.name).collect();
    match (reworded, args.job.variants.as_slice(), others.as_slice()) {
        (true, [], _) => {
            let rewording = suites::rewording(
                args.instructions.as_deref(),
                args.catalog.as_deref(),
                &args.renamed,
            )?;
            let name = if control.name == "new" { "newer" } else { "new" };
            Ok(ab::reword(suite, control, name.to_owned(), rewording)?)
        }
        (true, ..) => Err(Error::Usage(
            "--variant does not go with a new wording; name the variant to reword with --control"
                .into(),
        )),
        (false, [name], _) if *name != control.name => variant(suite, "--variant", name).cloned(),
        (false, [], [only]) => Ok((*only).clone()),
        (false, ..) => Err(Error::Usage(format!(
            "say what to compare `{}` with: `--instructions FILE`, `--catalog FILE`, `--without`, or one other `--variant NAME`",
            control.name
        ))),
    }
}

fn variant<'a>(suite: &'a Suite, flag: &str, name: &str) -> Result<&'a Variant> {
    suite.variants.iter().find(|variant| variant.name == name).ok_or_else(|| {
        let suggestion =
            text::suggest(name, suite.variants.iter().map(|variant| variant.name.as_str()));
        Error::Usage(format!("{flag}: the suite has no variant `{name}`; {suggestion}"))
    })
}
