//! One prompt's runs in two arms, split into the groups within which they are compared.
//!
//! Two twins that shared their first reply are a stratum. All the prompt's other runs are one more.

/// What the runs of one stratum gave in the first arm and in the second.
pub type Stratum<T> = [T; 2];

/// A stratum that has runs in both arms.
pub(super) struct Weighted<T> {
    pub a: T,
    pub b: T,
    /// Its share of its prompt's runs.
    pub weight: f64,
}

/// The strata of each prompt that has any with runs in both arms.
pub(super) fn weighted<T: Copy>(
    prompts: &[Vec<Stratum<T>>],
    runs: impl Fn(T) -> u32,
) -> Vec<Vec<Weighted<T>>> {
    let of_prompt = |strata: &Vec<Stratum<T>>| {
        let usable = || strata.iter().filter(|[a, b]| runs(*a) > 0 && runs(*b) > 0);
        let size = |[a, b]: &Stratum<T>| f64::from(runs(*a) + runs(*b));
        let total: f64 = usable().map(size).sum();
        Vec::from_iter(usable().map(|own @ &[a, b]| Weighted { a, b, weight: size(own) / total }))
    };
    prompts.iter().map(of_prompt).filter(|strata| !strata.is_empty()).collect()
}

/// One stratum for each prompt.
pub(super) fn by_prompt<T: Copy>(a: &[T], b: &[T]) -> Vec<Vec<Stratum<T>>> {
    assert_eq!(a.len(), b.len(), "both arms list the same prompts");
    a.iter().zip(b).map(|(a, b)| vec![[*a, *b]]).collect()
}
