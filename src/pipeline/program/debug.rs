//! Joins the debug information of a program's modules into one compilation unit.

use std::path::Path;

use firn_schema::{DebugInfo, DebugValue, Scope};

use super::resolve::ModuleSymbols;
use crate::x86::object::debug_entries;

/// Returns the new number of the module's first scope.
pub fn append(program: &mut Option<DebugInfo>, module: &DebugInfo, symbols: &ModuleSymbols) -> u32 {
    let DebugInfo { directory, language, is_version_4, .. } = module;
    let first = || DebugInfo {
        directory: directory.clone(),
        language: *language,
        is_version_4: *is_version_4,
        ..DebugInfo::default()
    };
    let program = program.get_or_insert_with(first);
    // A debugger that expects C++ copes with C, but not the other way round.
    if is_c(program.language) && !is_c(*language) {
        program.language = *language;
    }
    let [first_file, first_scope, first_entry] =
        [program.files.len(), program.scopes.len(), program.entries.len()].map(|count| count as u32);
    let folder = Path::new(if *directory == program.directory { "" } else { directory });
    program.files.extend(module.files.iter().map(|file| folder.join(file).display().to_string()));
    program.scopes.extend(module.scopes.iter().map(|scope| Scope { file: scope.file + first_file, ..scope.clone() }));
    let (entries, scope_entries) = debug_entries(module);
    program.scope_entries.extend(scope_entries.iter().map(|entry| entry + first_entry));
    program.roots.extend(module.roots.iter().map(|entry| entry + first_entry));
    for mut entry in entries.into_owned() {
        entry.parent.iter_mut().chain(&mut entry.children).for_each(|other| *other += first_entry);
        for (_, value) in &mut entry.attributes {
            match value {
                DebugValue::File(file) => *file += first_file,
                DebugValue::Entry(other) => *other += first_entry,
                DebugValue::Symbol(id) => *id = symbols.meant(*id),
                _ => {}
            }
        }
        program.entries.push(entry);
    }
    first_scope
}

fn is_c(language: u16) -> bool {
    use gimli::{DW_LANG_C, DW_LANG_C11, DW_LANG_C17, DW_LANG_C89, DW_LANG_C99};
    [DW_LANG_C, DW_LANG_C89, DW_LANG_C99, DW_LANG_C11, DW_LANG_C17].contains(&gimli::DwLang(language))
}
