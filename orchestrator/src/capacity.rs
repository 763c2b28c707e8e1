//! How many runs this machine can make at once.

/// The memory that one run needs: a real harness at work, with its shell.
const MEGABYTES_A_RUN: u64 = 500;
/// A run mostly waits on the model, and needs a core only to start.
const RUNS_A_CORE: u64 = 8;
/// More runs than this would hit most accounts' rate limits at once. Below it, a provider that pushes back sets the pace.
const MOST: u64 = 32;

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| cores.get())
}

pub(crate) fn slots() -> u16 {
    within(&std::fs::read_to_string("/proc/meminfo").unwrap_or_default(), cores() as u64)
}

fn within(memory: &str, cores: u64) -> u16 {
    let free = memory.lines().find_map(|line| {
        line.strip_prefix("MemAvailable:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok()
    });
    let by_memory = free.map_or(4, |kilobytes| kilobytes / 1024 / MEGABYTES_A_RUN);
    by_memory.min(cores * RUNS_A_CORE).clamp(1, MOST) as u16
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_scarcest_of_memory_cores_and_the_ceiling_decides() {
        let slots = |megabytes: u64, cores| {
            super::within(
                &format!("MemFree: 1 kB\nMemAvailable:  {} kB\n", megabytes * 1024),
                cores,
            )
        };
        assert_eq!(
            [slots(100, 8), slots(3_000, 8), slots(24_000, 2), slots(256_000, 64)],
            [1, 6, 16, 32]
        );
    }
}
