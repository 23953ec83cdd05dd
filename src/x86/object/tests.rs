//! Objects made from hand-assembled code, linked and run, so that the writers are tested apart from the back end.

use std::{fs, process::Command};

use ::object::{Object, ObjectSection, ObjectSymbol};
use firn_schema::*;

use super::*;

/// A unit under construction. Every function's slot N is symbol N.
#[derive(Default)]
struct Sample {
    unit: Unit,
    code: Vec<(SymbolId, Code)>,
}

impl Sample {
    fn add(&mut self, name: &str, linkage: Linkage, definition: Definition) -> SymbolId {
        let traits = SymbolTraits { linkage, ..SymbolTraits::default() };
        self.unit.symbols.push(Symbol { name: name.into(), traits, section: None, comdat: None, definition });
        SymbolId(self.unit.symbols.len() as u32 - 1)
    }

    fn declare(&mut self, name: &str) -> SymbolId {
        self.add(
            name,
            Linkage::External,
            Definition::Function { attributes: Attributes::empty(), has_body: false, checks: None },
        )
    }

    fn function(&mut self, name: &str, linkage: Linkage, code: Code) -> SymbolId {
        let id = self.add(
            name,
            linkage,
            Definition::Function { attributes: Attributes::empty(), has_body: true, checks: None },
        );
        self.code.push((id, code));
        id
    }

    fn variable(&mut self, name: &str, linkage: Linkage, size: u64, bytes: &[u8]) -> SymbolId {
        let contents = Some(Data { chunks: vec![(0, bytes.to_vec())], references: Vec::new() });
        self.add(name, linkage, Definition::Variable { size, contents })
    }

    fn symbol(&mut self, id: SymbolId) -> &mut Symbol {
        &mut self.unit.symbols[id.0 as usize]
    }

    fn write<T>(&self, writer: impl FnOnce(Contents) -> T) -> T {
        let bindings = Bindings { symbols: self.unit.symbol_ids().map(Binding::Symbol).collect(), scopes: vec![0, 1] };
        let functions: Vec<_> = self
            .code
            .iter()
            .map(|(symbol, code)| CompiledFunction { symbol: *symbol, code, bindings: &bindings })
            .collect();
        let live = vec![true; self.unit.symbols.len()];
        writer(Contents {
            unit: &self.unit,
            functions: &functions,
            live: &live,
            flags: firn_schema::ObjectFlags::empty(),
        })
    }

    fn object(&self) -> Result<Vec<u8>, ObjectError> {
        self.write(|contents| contents.to_object(&Default::default()))
    }

    /// The object as written directly, and as assembled from the listing.
    fn objects(&self) -> [Vec<u8>; 2] {
        let text = self.write(|contents| contents.to_assembly()).unwrap();
        [
            self.object().unwrap(),
            assembler::assemble(&text, &Default::default(), Default::default())
                .unwrap_or_else(|error| panic!("{error}\n{text}")),
        ]
    }

    /// Links each form of the object with C++ source, and checks what a shell command then prints.
    fn check(&self, source: &str, command: &str, expected: &str) {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("main.cpp"), source).unwrap();
        for object in self.objects() {
            fs::write(folder.path().join("unit.o"), object).unwrap();
            let script = format!("c++ -g -Wl,--fatal-warnings main.cpp unit.o -o main && {command}");
            let output = Command::new("sh").args(["-c", &script]).current_dir(&folder).output().unwrap();
            assert_eq!(String::from_utf8_lossy(&output.stderr), "");
            assert_eq!(String::from_utf8_lossy(&output.stdout), expected);
        }
    }
}

fn code(bytes: &[&[u8]], relocations: &[(u32, RelocationKind, RelocationTarget, i64)]) -> Code {
    let relocation = |&(offset, kind, target, addend)| Relocation { offset, kind, target, addend };
    Code {
        bytes: bytes.concat(),
        align: 16,
        relocations: relocations.iter().map(relocation).collect(),
        ..Code::default()
    }
}

fn slot(id: SymbolId) -> RelocationTarget {
    RelocationTarget::Slot(id.0)
}

const RET: &[u8] = &[0xc3];
const CALL: &[u8] = &[0xe8, 0, 0, 0, 0];
const PUSH_RAX: &[u8] = &[0x50];
const POP_RCX: &[u8] = &[0x59];
const LEA_RAX: &[u8] = &[0x48, 0x8d, 0x05, 0, 0, 0, 0];

#[test]
fn code_reaches_strings_tables_and_thread_locals() {
    use RelocationKind::*;
    let mut sample = Sample::default();
    let text = sample.variable(".str", Linkage::Private, 5, b"a\"b\\\0");
    sample.symbol(text).traits.flags = SymbolFlags::CONSTANT | SymbolFlags::UNNAMED_ADDRESS | SymbolFlags::C_STRING;
    let greeting = sample.function("odd name", Linkage::Internal, code(&[LEA_RAX, RET], &[(3, Pc32, slot(text), -4)]));
    sample.add("greeting", Linkage::Weak, Definition::Alias { target: greeting, offset: 0 });

    let local = sample.variable("local", Linkage::External, 4, &[7]);
    sample.symbol(local).traits.thread_local = Some(TlsModel::LocalExec);
    let load_from_fs: &[u8] = &[0x64, 0x8b, 0x04, 0x25, 0, 0, 0, 0];
    sample.function("near", Linkage::External, code(&[load_from_fs, RET], &[(4, ThreadOffset, slot(local), 0)]));
    let sequence: &[u8] = &[0x66, 0x48, 0x8d, 0x3d, 0, 0, 0, 0, 0x66, 0x66, 0x48, 0xe8, 0, 0, 0, 0];
    let fields = [(5, GeneralDynamic, slot(local), -4), (13, Plt32, RelocationTarget::TlsGetAddr, -4)];
    sample.function("far", Linkage::External, code(&[PUSH_RAX, sequence, POP_RCX, RET], &fields));

    // Jumps through a table, to `mov $1, %al; ret` or `mov $2, %al; ret`.
    let dispatch: &[u8] = &[0x48, 0x63, 0x0c, 0xb8, 0x48, 0x01, 0xc8, 0xff, 0xe0];
    let mut pick =
        code(&[LEA_RAX, dispatch, &[0xb0, 1], RET, &[0xb0, 2], RET], &[(3, Pc32, RelocationTarget::Pool(0), -4)]);
    pick.pool = vec![PoolEntry::JumpTable(vec![19, 16])];
    let pick = sample.function("pick", Linkage::LinkOnceOdr, pick);
    sample.symbol(pick).comdat = Some("pick".into());

    let source = r#"extern "C" { const char *greeting(); int near(), *far(), printf(const char *, ...); char pick(long); }
        int main() { printf("%s %d %d %d%d", greeting(), near(), *far(), pick(0), pick(1)); }"#;
    sample.check(source, "./main", "a\"b\\ 7 7 21");
}

#[test]
fn a_landing_pad_receives_its_types_selector() {
    let mut sample = Sample::default();
    let personality = sample.declare("__gxx_personality_v0");
    let [int, long] = ["_ZTIi", "_ZTIl"].map(|name| Some(sample.declare(name).0));
    let (call_rdi, result_is_selector): (&[u8], &[u8]) = (&[0xff, 0xd7], &[0x89, 0xd0]);
    let mut guard = code(&[PUSH_RAX, call_rdi, result_is_selector, POP_RCX, RET], &[]);
    guard.unwind = vec![(1, UnwindStep::FrameAddress { register: 7, offset: 16 })];
    let clauses = vec![Clause::Catch(int), Clause::Catch(long), Clause::Catch(None)];
    let call_sites = vec![CallSite { start: 1, end: 3, landing_pad: 3, clauses, cleanup: false }];
    guard.exceptions = Some(ExceptionTable { personality: personality.0, call_sites, types: vec![long] });
    sample.function("guard", Linkage::External, guard);

    let source = r#"extern "C" int guard(void (*)()), printf(const char *, ...);
        int main() { printf("%d %d %d", guard([] { throw 1L; }), guard([] { throw 1; }), guard([] { throw 'c'; })); }"#;
    sample.check(source, "./main", "1 2 3");
}

#[test]
fn addresses_map_to_lines_through_inlined_calls() {
    let mut sample = Sample::default();
    let scope = |name: &str, file, line| Scope { name: name.into(), linkage_name: None, file, line };
    let (files, scopes) = (vec!["a.c".into(), "b.h".into()], vec![scope("outer", 0, 10), scope("inner", 1, 20)]);
    sample.unit.debug =
        Some(DebugInfo { directory: "/src".into(), files, language: 12, scopes, ..DebugInfo::default() });
    let mut outer = code(&[PUSH_RAX, POP_RCX, RET], &[]);
    let origin = |scope, line, inlined_at| Origin { scope, line, column: 1, inlined_at };
    outer.origin_table = vec![origin(0, 2, NO_INDEX), origin(1, 3, 0)];
    outer.lines = vec![(0, 1), (1, 0), (2, 1)];
    sample.function("outer", Linkage::External, outer);

    let command = "addr2line -fip -e main $(nm main | sed -n 's/ T outer//p')";
    // The linker merges this unit's strings with the other's.
    sample.check(
        "int main() { int inner = 0, other = 0; return inner + other; }",
        command,
        "inner at /src/b.h:23\n (inlined by) outer at /src/a.c:12\n",
    );
}

#[test]
fn only_referenced_declarations_appear() {
    let mut sample = Sample::default();
    let [used, _] = ["used", "unused"].map(|name| sample.declare(name));
    sample.function("f", Linkage::External, code(&[CALL, RET], &[(1, RelocationKind::Plt32, slot(used), -4)]));
    for object in sample.objects() {
        let file = ::object::File::parse(object.as_slice()).unwrap();
        let undefined = file.symbols().filter(|symbol| symbol.is_undefined()).map(|symbol| symbol.name().unwrap());
        assert_eq!(undefined.collect::<Vec<_>>(), ["used"]);
    }
}

#[test]
fn huge_zeros_take_no_room_and_huge_data_is_refused() {
    let mut sample = Sample::default();
    sample.variable("zeros", Linkage::External, 1 << 40, &[]);
    let object = sample.object().unwrap();
    assert!(object.len() < 1000);
    assert_eq!(::object::File::parse(object.as_slice()).unwrap().section_by_name(".bss").unwrap().size(), 1 << 40);

    sample.variable("ones", Linkage::External, 1 << 40, &[1]);
    assert!(matches!(sample.object(), Err(ObjectError::TooLarge(name)) if name == "ones"));
}

#[test]
fn an_assembler_error_quotes_its_line() {
    let mut sample = Sample::default();
    sample.unit.assembly = "frobnicate %rax".into();
    let message = sample.object().unwrap_err().to_string();
    assert!(message.contains("no such instruction") && message.ends_with("    frobnicate %rax"), "{message}");
}
