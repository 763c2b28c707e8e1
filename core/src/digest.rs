//! Content hashes, and the seeded numbers that are derived from them.
//!
//! Seeds come from SHA-256 and not from a generator crate, whose streams may change between
//! versions: the same seed must give the same runs in every release.

use sha2::{Digest, Sha256};

/// The SHA-256 of `parts`, each hashed after its length, in hexadecimal.
pub fn hex(parts: &[&[u8]]) -> String {
    hex::encode(hash(parts))
}

/// The SHA-256 of a file's bytes, as `sha256sum` prints it.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A number that depends on `seed` and `labels` alone. It has 53 bits, so JSON readers keep it exact.
pub fn derive(seed: u64, labels: &[&str]) -> u64 {
    let seed = seed.to_be_bytes();
    let parts: Vec<&[u8]> =
        [&seed[..]].into_iter().chain(labels.iter().map(|l| l.as_bytes())).collect();
    hash(&parts)[..8].iter().fold(0, |n, byte| n << 8 | u64::from(*byte)) >> 11
}

/// [`derive`] as a fraction in `[0, 1)`.
pub fn fraction(seed: u64, labels: &[&str]) -> f64 {
    derive(seed, labels) as f64 / (1u64 << 53) as f64
}

fn hash(parts: &[&[u8]]) -> [u8; 32] {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    hasher.finalize().into()
}
