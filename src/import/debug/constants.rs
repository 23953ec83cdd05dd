//! The numbers that debug metadata holds, and their names in text.

use std::sync::LazyLock;

use hashbrown::HashMap;

bitflags::bitflags! {
    /// LLVM's `DIFlag`s, named as in text.
    #[derive(Clone, Copy)]
    pub struct Flags: u64 {
        const Private = 1;
        const Protected = 2;
        const Public = 3;
        const FwdDecl = 1 << 2;
        const Virtual = 1 << 5;
        const Artificial = 1 << 6;
        const Explicit = 1 << 7;
        const Prototyped = 1 << 8;
        const ObjectPointer = 1 << 10;
        const Vector = 1 << 11;
        const StaticMember = 1 << 12;
        const LValueReference = 1 << 13;
        const RValueReference = 1 << 14;
        const ExportSymbols = 1 << 15;
        const BitField = 1 << 19;
        const NoReturn = 1 << 20;
        const TypePassByValue = 1 << 22;
        const TypePassByReference = 1 << 23;
        const EnumClass = 1 << 24;
    }

    /// LLVM's `DISPFlag`s.
    #[derive(Clone, Copy)]
    pub struct SubprogramFlags: u64 {
        const Virtual = 1;
        const PureVirtual = 2;
        const LocalToUnit = 1 << 2;
        const Definition = 1 << 3;
        const MainSubprogram = 1 << 8;
    }
}

/// LLVM's own operation that ends an expression for some bits of a variable. Its operands are their offset and count.
pub const FRAGMENT: u64 = 0x1000;
/// Stands for an operation that Firn has no name for.
pub const UNKNOWN_OPERATION: u64 = u64::MAX;

/// The number of a flag or of one of DWARF's constants.
pub fn number_of(word: &[u8]) -> Option<u64> {
    static DWARF: LazyLock<HashMap<&str, u64>> = LazyLock::new(|| {
        let names = |number: u16| {
            let byte = u8::try_from(number).ok();
            let names = [
                gimli::DwTag(number).static_string(),
                gimli::DwLang(number).static_string(),
                byte.and_then(|byte| gimli::DwAte(byte).static_string()),
                byte.and_then(|byte| gimli::DwOp(byte).static_string()),
            ];
            names.into_iter().flatten().map(move |name| (name, number.into()))
        };
        let own = [("DW_OP_LLVM_fragment", FRAGMENT), ("NoDebug", 0), ("FullDebug", 1), ("LineTablesOnly", 2)];
        (0..0x100).chain(0x4100..0x4110).flat_map(names).chain(own).chain([("DebugDirectivesOnly", 3)]).collect()
    });
    let word = str::from_utf8(word).ok()?;
    match (word.strip_prefix("DIFlag"), word.strip_prefix("DISPFlag")) {
        (Some(name), _) => Some(Flags::from_name(name).map_or(0, |flag| flag.bits())),
        (_, Some(name)) => Some(SubprogramFlags::from_name(name).map_or(0, |flag| flag.bits())),
        _ if word == "true" => Some(u64::MAX),
        _ if word == "false" => Some(0),
        _ => DWARF.get(word).copied(),
    }
}
