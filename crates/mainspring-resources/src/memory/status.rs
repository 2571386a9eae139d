//! Reads the process's memory from `/proc/self/status`.
//!
//! `statm` is shorter, but counts shared memory with mapped files, and leaves out swap.

use std::fs::File;
use std::io::Read;

pub(super) fn read() -> Option<u64> {
    let mut status = Vec::with_capacity(4096);
    File::open("/proc/self/status").ok()?.read_to_end(&mut status).ok()?;
    // The process's name is in it, and may be any bytes.
    parse(&String::from_utf8_lossy(&status))
}

fn parse(status: &str) -> Option<u64> {
    let kilobytes = |name: &str| {
        let value = status.lines().find_map(|line| line.strip_prefix(name))?;
        value.strip_suffix("kB")?.trim().parse::<u64>().ok()
    };
    // `RssFile` is new in Linux 4.5.
    let own = kilobytes("VmRSS:")?.saturating_sub(kilobytes("RssFile:").unwrap_or(0));
    Some((own + kilobytes("VmSwap:").unwrap_or(0)) * 1024)
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn swap_counts_and_mapped_files_do_not() {
        let status = "Name:\tVmRSS: 1 kB\nVmRSS:\t 900 kB\nRssFile:\t 200 kB\nVmSwap:\t 50 kB\n";
        assert_eq!(parse(status), Some(750 * 1024));
        assert_eq!(parse("VmRSS:\t 900 kB\n"), Some(900 * 1024));
        assert_eq!(parse("State:\tZ (zombie)\n"), None);
    }
}
