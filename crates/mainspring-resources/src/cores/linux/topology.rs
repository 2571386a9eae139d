//! Chooses the core to reserve.

use std::fs;

use super::core_set::CoreSet;

/// The cores of `allowed` that other threads are to keep off.
pub(super) fn choose(allowed: &CoreSet) -> CoreSet {
    choose_by(allowed, |core, file| {
        fs::read_to_string(format!("/sys/devices/system/cpu/cpu{core}/{file}")).ok()
    })
}

/// Takes the fastest core, and the last among equals, since the first serves most interrupts. Its
/// hyper-threaded siblings go with it, unless that would leave the other threads less than half.
fn choose_by(allowed: &CoreSet, read: impl Fn(usize, &str) -> Option<String>) -> CoreSet {
    let number = |core, file| read(core, file).and_then(|text| text.trim().parse::<u64>().ok());
    let speed =
        |&core: &usize| (number(core, "cpu_capacity"), number(core, "cpufreq/cpuinfo_max_freq"));
    let Some(core) = allowed.cores().max_by_key(speed) else { return CoreSet::EMPTY };
    let siblings = read(core, "topology/thread_siblings_list").unwrap_or_default();
    let whole = parse_list(&siblings).chain([core]).collect::<CoreSet>().intersection(allowed);
    if 2 * whole.len() <= allowed.len() { whole } else { CoreSet::from_iter([core]) }
}

/// Reads a list such as `0-1,8`.
fn parse_list(list: &str) -> impl Iterator<Item = usize> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    list.trim().split(',').filter_map(range).flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(allowed: &[usize], file: &str, texts: &[&str]) -> Vec<usize> {
        let read = |core: usize, name: &str| (name == file).then(|| format!("{}\n", texts[core]));
        choose_by(&allowed.iter().copied().collect(), read).cores().collect()
    }

    #[test]
    fn the_fastest_allowed_core_is_chosen() {
        for file in ["cpu_capacity", "cpufreq/cpuinfo_max_freq"] {
            let speeds = ["1024", "900", "900", "400"];
            assert_eq!(chosen(&[0, 1, 2, 3], file, &speeds), [0]);
            assert_eq!(chosen(&[1, 2, 3], file, &speeds), [2]);
        }
        assert_eq!(chosen(&[0, 70], "nothing", &[]), [70]);
    }

    #[test]
    fn siblings_go_with_it_while_half_the_cores_are_left() {
        let file = "topology/thread_siblings_list";
        assert_eq!(chosen(&[0, 1, 2, 3], file, &["0,2", "1,3", "0,2", "1,3"]), [1, 3]);
        assert_eq!(chosen(&[0, 1, 2, 3], file, &["0-1", "0-1", "2-3", "2-3"]), [2, 3]);
        assert_eq!(chosen(&[0, 1], file, &["0-1", "0-1"]), [1]);
    }
}
