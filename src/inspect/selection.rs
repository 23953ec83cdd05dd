//! Picks units and functions by name: mangled, demangled or a glob.

use wildmatch::WildMatch;

const MOST_SUGGESTIONS: usize = 4;
/// The Jaro-Winkler similarity from which a name may be what was meant.
const SIMILAR: f64 = 0.8;

/// Which units and functions a command is about.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    unit: Option<Glob>,
    function: Option<Glob>,
}

#[derive(Clone, Debug, PartialEq)]
struct Glob {
    text: String,
    pattern: WildMatch,
}

impl Selection {
    /// What is not named is not restricted.
    pub fn new(unit: Option<&str>, function: Option<&str>) -> Selection {
        let glob = |text: &str| Glob { text: text.into(), pattern: WildMatch::new(text) };
        Selection { unit: unit.map(glob), function: function.map(glob) }
    }

    pub(super) fn unit(&self) -> Option<&str> {
        self.unit.as_ref().map(|glob| glob.text.as_str())
    }

    pub(super) fn function(&self) -> Option<&str> {
        self.function.as_ref().map(|glob| glob.text.as_str())
    }

    pub(super) fn has_unit(&self, name: &str) -> bool {
        self.unit.as_ref().is_none_or(|glob| glob.pattern.matches(name))
    }

    pub(super) fn has_function(&self, name: &str) -> bool {
        self.function.as_ref().is_none_or(|glob| spellings(name).any(|spelling| glob.pattern.matches(&spelling)))
    }
}

/// A C++ or Rust symbol as its source spells it.
pub fn demangle(name: &str) -> Option<String> {
    if !name.starts_with("_Z") && !name.starts_with("_R") {
        return None;
    }
    let rust = rustc_demangle::try_demangle(name).ok().map(|name| format!("{name:#}"));
    rust.or_else(|| cpp_demangle::Symbol::new(name).ok()?.demangle().ok())
}

/// The symbol, its demangled form, and that without its parameters.
fn spellings(name: &str) -> impl Iterator<Item = String> {
    let full = demangle(name);
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let bare = full.as_ref().and_then(|_| cpp_demangle::Symbol::new(name).ok()?.demangle_with_options(&options).ok());
    [Some(name.to_owned()), full, bare].into_iter().flatten()
}

/// The end of a message about an unknown name: the known ones that are most like it, if any is.
pub(super) fn suggestions<'a>(wanted: &str, known: impl Iterator<Item = &'a str>) -> String {
    let lowercase = wanted.to_lowercase();
    let similarity = |name: &str| {
        let name = name.to_lowercase();
        strsim::jaro_winkler(&lowercase, &name).max(if name.contains(&lowercase) { SIMILAR } else { 0.0 })
    };
    let scored = known.flat_map(spellings).map(|name| (similarity(&name), name));
    let mut close: Vec<_> = scored.filter(|(score, _)| *score >= SIMILAR).collect();
    close.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    close.dedup();
    let names: Vec<_> = close.iter().take(MOST_SUGGESTIONS).map(|(_, name)| format!("`{name}`")).collect();
    if names.is_empty() { String::new() } else { format!("; did you mean {}?", names.join(" or ")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_answers_to_each_of_its_names() {
        let selects = |text| Selection::new(None, Some(text)).has_function("_ZN5shape4areaEPKci");
        for text in ["_ZN5shape4areaEPKci", "shape::area(char const*, int)", "shape::area", "*::ar?a"] {
            assert!(selects(text), "{text}");
        }
        assert!(!selects("shape"));
    }

    #[test]
    fn only_similar_names_are_suggested() {
        let known = ["luaV_execute", "main"];
        assert_eq!(suggestions("luav_exectue", known.into_iter()), "; did you mean `luaV_execute`?");
        assert_eq!(suggestions("zzz", known.into_iter()), "");
    }
}
