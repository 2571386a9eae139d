//! The names of generated code, from the file in which a runtime lists it for `perf`.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use crate::stack::Frame;

/// The functions of those addresses that the process's perf map lists.
pub(super) fn frames(pid: u32, addresses: impl Iterator<Item = u64>) -> HashMap<u64, Frame> {
    let (addresses, mut found) = (addresses.collect::<BTreeSet<_>>(), HashMap::new());
    // A later line overrides an earlier one.
    for line in
        open(pid).into_iter().flat_map(|it| BufReader::new(it).split(b'\n').map_while(Result::ok))
    {
        let line = String::from_utf8_lossy(&line);
        let mut fields = line.splitn(3, ' ');
        let mut hex = || u64::from_str_radix(fields.next()?.trim_start_matches("0x"), 16).ok();
        if let (Some(start), Some(size), Some(name)) = (hex(), hex(), fields.next()) {
            let inside = addresses.range(start..start.saturating_add(size));
            found.extend(inside.map(|&address| (address, frame(name))));
        }
    }
    found
}

/// Anybody can write to `/tmp`, so only a plain file of this user's is believed.
fn open(pid: u32) -> Option<File> {
    let mut options = File::options();
    options.read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    let file = options.open(format!("/tmp/perf-{pid}.map")).ok()?;
    let (found, own) = (file.metadata().ok()?, std::fs::metadata("/proc/self").ok()?);
    (found.is_file() && found.uid() == own.uid()).then_some(file)
}

/// Python writes `py::name:file`. V8 writes `JS:*name file:line:column`, where the mark tells which
/// compiler made the code.
fn frame(name: &str) -> Frame {
    let plain = Frame { function: name.to_owned(), file: None, line: None, library: None };
    let python = || {
        let (function, file) = name.strip_prefix("py::")?.split_once(':')?;
        Some(Frame { function: function.to_owned(), file: Some(file.to_owned()), ..plain.clone() })
    };
    let javascript = || {
        let kinds =
            ["JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"];
        let rest = kinds.iter().find_map(|kind| name.strip_prefix(kind))?;
        let (function, place) =
            rest.trim_start_matches(['~', '^', '+', '*', '\'']).split_once(' ')?;
        let (file, line) = place.rsplit_once(':')?.0.rsplit_once(':')?;
        Some(Frame {
            function: if function.is_empty() { "(anonymous)" } else { function }.to_owned(),
            file: Some(file.to_owned()),
            line: line.parse().ok(),
            library: file.starts_with("node:").then(|| "node".to_owned()),
        })
    };
    python().or_else(javascript).unwrap_or(plain)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_function_has_one_name_whichever_compiler_made_it() {
        let show = |name| super::frame(name).to_string();
        assert_eq!(show("JS:~parse /app/a b.js:3:15"), "parse (/app/a b.js:3)");
        assert_eq!(show("JS:*parse /app/a b.js:3:15"), "parse (/app/a b.js:3)");
        assert_eq!(show("py::Index.load:/app/index.py"), "Index.load");
        assert_eq!(show("Lcom/example/App;::run"), "Lcom/example/App;::run");
        assert!(super::frame("JS:^listOnTimeout node:internal/timers:517:25").is_runtime());
    }
}
