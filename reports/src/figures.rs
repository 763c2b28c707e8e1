//! How numbers are written in every report.

use std::time::Duration;

use pickrate_core::experiment::adoption::AmountChange;
use pickrate_core::stats::{Amount, Count, Interval, Ratio, Verdict};
use pickrate_core::tally::Among;

/// A rate as a percentage, such as `8.8%`. A rate that is not quite 0 or 1 is never rounded to either.
pub fn percent(rate: f64) -> String {
    match rate {
        _ if rate > 0.0 && rate < 0.0005 => "<0.1%".to_owned(),
        _ if (0.9995..1.0).contains(&rate) => ">99.9%".to_owned(),
        _ => format!("{}%", tenths(rate)),
    }
}

/// A rate in whole hundredths, with no sign. One that is not quite 0 or 1 keeps its decimal.
pub fn rough(rate: f64) -> String {
    if (0.005..0.995).contains(&rate) {
        format!("{:.0}", rate * 100.0 + 1e-9)
    } else {
        percent(rate).replace('%', "")
    }
}

/// An interval of rates, such as `5.5–13.1%`.
pub fn span([low, high]: Interval) -> String {
    format!("{}–{}%", tenths(low), tenths(high))
}

/// A difference of rates, in points: `+8.8`. One that is not zero never reads as zero.
pub fn points(difference: f64) -> String {
    match difference.abs() {
        0.0 => "0".to_owned(),
        size if size < 0.0005 => format!("{:+.2}", (size * 100.0).max(0.01).copysign(difference)),
        size => format!("{}{}", if difference < 0.0 { '-' } else { '+' }, tenths(size)),
    }
}

/// An interval of differences, in points, such as `+5.1 to +12.4`.
pub fn points_span([low, high]: Interval) -> String {
    format!("{} to {}", points(low), points(high))
}

/// A share in hundredths, to one decimal place unless it is 0 or 1: 0.088 gives `8.8`, and 1 gives `100`.
pub fn tenths(share: f64) -> String {
    // The nudge makes 21/240 read 8.8 however its mean was summed.
    if share == 0.0 || share == 1.0 {
        format!("{:.0}", share.abs() * 100.0)
    } else {
        format!("{:.1}", share * 100.0 + 1e-9)
    }
}

/// Successes out of runs, such as `21/240`.
pub fn fraction(count: Count) -> String {
    format!("{}/{}", count.successes(), count.runs())
}

pub fn dollars(amount: Option<f64>) -> String {
    match amount {
        None => "no price".to_owned(),
        Some(amount) if amount > 0.0 && amount < 0.1 => format!("${amount:.4}"),
        Some(amount) => format!("${amount:.2}"),
    }
}

pub fn time(seconds: f64) -> String {
    match Duration::try_from_secs_f64(seconds.round()) {
        Ok(whole) if seconds >= 60.0 => humantime::format_duration(whole).to_string(),
        _ => format!("{seconds:.1}s"),
    }
}

/// The mean of an amount in a run.
pub fn mean(amount: Amount, mean: Option<f64>) -> String {
    match (amount, mean) {
        (Amount::Cost, cost) => dollars(cost),
        (_, None) => "?".into(),
        (Amount::Tokens, Some(tokens)) => format!("{tokens:.0}"),
        (Amount::Turns, Some(turns)) => format!("{turns:.1}"),
        (Amount::Seconds, Some(seconds)) => time(seconds),
        (Amount::Reward, Some(reward)) => format!("{reward:.2}"),
    }
}

/// A share in hundredths, with a decimal only if it is under 1.
pub fn whole(share: f64) -> String {
    if share > 0.0 && share < 0.01 {
        format!("{:.1}", (share * 100.0).max(0.1))
    } else {
        format!("{:.0}", share * 100.0)
    }
}

/// A ratio as a change in hundredths: 0.78 gives `-22`.
pub fn change(ratio: f64) -> String {
    match (1e9 * (ratio - 1.0)).round() / 1e9 {
        0.0 => "0".into(),
        change => format!("{}{}", if change < 0.0 { '-' } else { '+' }, whole(change.abs())),
    }
}

/// An interval of ratios, such as `-27 to -17%`.
pub fn change_span([low, high]: Interval) -> String {
    if high.is_infinite() {
        "too few runs".into()
    } else {
        format!("{} to {}%", change(low), change(high))
    }
}

/// A change that is shown, as in "costs 22% less (17 to 27%)".
pub(crate) fn describe_change(amount: Amount, ratio: Ratio) -> String {
    let is_lower = ratio.verdict == Verdict::Lower;
    let [size, low, high] = [ratio.estimate, ratio.these_prompts[0], ratio.these_prompts[1]]
        .map(|own| whole((own - 1.0).abs()));
    let (less, fewer, range) = match is_lower {
        true => ("less", "fewer", format!("{high} to {low}%")),
        false => ("more", "more", format!("{low} to {high}%")),
    };
    match amount {
        Amount::Cost => format!("costs {size}% {less} ({range})"),
        Amount::Tokens => format!("takes {size}% {fewer} tokens ({range})"),
        Amount::Turns => format!("takes {size}% {fewer} turns ({range})"),
        Amount::Seconds => format!("takes {size}% {less} time ({range})"),
        Amount::Reward => format!("earns {size}% {less} reward ({range})"),
    }
}

/// The same, with the runs that it is about.
pub(crate) fn describe_in_scope(change: &AmountChange) -> String {
    let class = change.class.map(|class| format!(" on {}", class.plural())).unwrap_or_default();
    let runs = if change.among == Among::Successes { " in the runs that succeed" } else { "" };
    format!("{}{class}{runs}", describe_change(change.amount, change.ratio))
}

/// The same as a sentence of its own, with no full stop.
pub(crate) fn state_change(change: &AmountChange) -> String {
    let doubt = match change.may_be_giving_up {
        true => ", but no saving is shown in the runs that succeed",
        false => "",
    };
    format!("It {}{doubt}", describe_in_scope(change))
}

/// A change for a sentence, with its unit.
pub(crate) fn change_in_points(estimate: Option<f64>) -> String {
    estimate.map_or("an unknown change".into(), |change| format!("{} points", points(change)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_never_hides_which_side_of_zero_or_all_a_figure_is() {
        assert_eq!(
            [0.0, 0.0001, 0.0875, 0.9999, 1.0].map(percent),
            ["0%", "<0.1%", "8.8%", ">99.9%", "100%"]
        );
        assert_eq!(
            [0.0, 0.00001, -0.0003, 0.051, -1.0].map(points),
            ["0", "+0.01", "-0.03", "+5.1", "-100"]
        );
    }
}
