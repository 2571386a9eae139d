//! Names as the source spells them.

use std::borrow::Cow;
use std::fmt::{self, Write};

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// Back-references let a short name expand exponentially. One that passes this stays mangled.
const LONGEST: usize = 64 << 10;

#[derive(Clone, Copy)]
pub enum Detail {
    /// `Task::run(int)`
    Signature,
    /// `Task::run`
    Path,
}

/// A symbol's name as C++ or Rust spells it, or unchanged if it is neither's.
pub fn demangled(name: &str) -> Cow<'_, str> {
    demangle(name, Detail::Signature).map_or(Cow::Borrowed(name), Cow::Owned)
}

/// `None` if `name` is not a mangled name of C++ or Rust.
pub fn demangle(name: &str, detail: Detail) -> Option<String> {
    let mut text = Bounded::default();
    if let Some(rust) = as_rust(name) {
        write!(text, "{rust:#}").ok()?;
        return Some(text.0);
    }
    // Clones (`.cold`), module IDs and versions (`@V1`) are outside the grammar, and are kept.
    let mangled = &name[..name.find(['.', '@']).unwrap_or(name.len())];
    let mangled = strip_module_id(mangled).unwrap_or(mangled);
    let suffix = &name[mangled.len()..];
    let mut text = demangle_cpp(mangled, detail)?;
    if suffix.starts_with(['.', '$']) {
        write!(text, " [clone {suffix}]").ok()?;
    } else {
        text.push_str(suffix);
    }
    Some(text)
}

/// `name` without a final `$` and 32 hex digits, which LLVM adds when it lets other modules of a
/// program use a local symbol. Android's builds of ART have hundreds of these.
pub fn strip_module_id(name: &str) -> Option<&str> {
    let (rest, id) = name.rsplit_once('$')?;
    (id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(rest)
}

/// Rust's older names are valid C++ names too, but end in a hash.
fn as_rust(name: &str) -> Option<rustc_demangle::Demangle<'_>> {
    let may_be_rust = name.starts_with("_R") || (name.starts_with("_ZN") && name.contains("17h"));
    may_be_rust.then(|| rustc_demangle::try_demangle(name).ok())?
}

fn demangle_cpp(mangled: &str, detail: Detail) -> Option<String> {
    // The grammar has bare types too, by which a variable `i` would become `int`.
    if !mangled.starts_with("_Z") {
        return None;
    }
    let options = match detail {
        Detail::Signature => DemangleOptions::new(),
        Detail::Path => DemangleOptions::new().no_params().no_return_type(),
    };
    let mut text = Bounded::default();
    parse(mangled)?.structured_demangle(&mut text, &options).ok()?;
    Some(text.0)
}

/// The parser backtracks, so on a corrupt name its time can grow exponentially with the nesting.
/// Most constructs take several of its levels for each doubling, and a limit on depth tames them.
/// Two take far fewer, so a name with many of those gets a lower limit.
fn parse(mangled: &str) -> Option<Symbol<&str>> {
    let count = |text| mangled.matches(text).count();
    let new_expressions = count("nw") + count("na");
    let conversion_templates = if mangled.contains("cv") { count("_I") } else { 0 };
    let depth = if new_expressions + conversion_templates > 7 { 22 } else { 72 };
    Symbol::new_with_options(mangled, &ParseOptions::default().recursion_limit(depth)).ok()
}

#[derive(Default)]
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > LONGEST {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_as_in_a_debugger() {
        for (mangled, expected) in [
            ("_ZN4Task3runEj", "Task::run(unsigned int)"),
            ("_ZTVN2gc4TaskE", "vtable for gc::Task"),
            ("_ZThn16_N4Task6do_runEv", "non-virtual thunk to Task::do_run()"),
            ("_ZN4Task3runEv.cold", "Task::run() [clone .cold]"),
            (
                "_ZN4Task3runEv$0123456789abcdef0123456789abcdef",
                "Task::run() [clone $0123456789abcdef0123456789abcdef]",
            ),
            ("_ZN3$_03runEv", "$_0::run()"),
            ("_ZN4Task3runEv@@V1", "Task::run()@@V1"),
            ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
            ("_RNvCs1234_4demo3run", "demo::run"),
        ] {
            assert_eq!(demangle(mangled, Detail::Signature).as_deref(), Some(expected));
        }
    }

    #[test]
    fn a_c_name_is_not_taken_for_a_mangled_type() {
        for name in ["i", "f", "Pc", "main", "_Z", "_ZTh", "_ZTc", "_Zé"] {
            assert_eq!(demangle(name, Detail::Signature), None, "{name}");
        }
    }

    #[test]
    fn a_name_that_makes_the_parser_backtrack_for_ever_stays_mangled() {
        for (start, level) in [("_Z1fDT", "nw"), ("_Zcv", "T_I"), ("_Z1f", "SaI")] {
            let name = |levels| format!("{start}{}", level.repeat(levels));
            assert!(
                [7, 15, 30, 45].iter().all(|&it| demangle(&name(it), Detail::Signature).is_none())
            );
        }
    }

    #[test]
    fn a_deeply_nested_name_is_demangled() {
        let name = format!("_Z1f{}i{}", "1AI".repeat(10), "E".repeat(10));
        assert!(demangle(&name, Detail::Signature).unwrap().contains("A<A<int> >"));
    }

    #[test]
    fn a_name_that_doubles_at_each_step_stays_mangled() {
        let doubling = |steps: u32| {
            let pairs =
                (1..=steps).map(|step| char::from_digit(step, 36).unwrap().to_ascii_uppercase());
            pairs.fold("_Z1f1P1XS_IS0_S0_E".to_owned(), |name, last| {
                format!("{name}S_IS{last}_S{last}_E")
            })
        };
        assert!(demangle(&doubling(3), Detail::Signature).is_some());
        assert_eq!(demangle(&doubling(34), Detail::Signature), None);
    }
}
