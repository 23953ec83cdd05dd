//! What the attributes of functions, calls, variables and parameters amount to, whichever format spells them.

use firn_schema::{Attributes, CallingConvention, Checks, CodegenFlags, Passing, TargetFeatures};

use super::{
    body::Parameter,
    convention::Convention,
    error::{Checked, printable, refusal},
    lexer::decimal,
    limits,
    support::{
        Treatment,
        attributes::{Contents, Effect, STRINGS},
        features::{FEATURES, MITIGATIONS, named, of_processor},
    },
    symbols::name_text,
    types::{Type, Types},
};

/// The stack's alignment at a call, and the distance between stack probes.
const STACK_ALIGNMENT: u64 = 16;
const PROBE_DISTANCE: u64 = 4096;

/// The C library's functions that return twice. Without builtins, clang does not say that they do.
const RETURN_TWICE: [&str; 6] = ["setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp", "getcontext", "vfork"];

bitflags::bitflags! {
    /// What a function may do to some part of memory, numbered as in bitcode.
    #[derive(Clone, Copy)]
    pub struct MemoryAccess: u8 {
        const READ = 1;
        const WRITE = 2;
    }
}

#[derive(Clone, Default, Hash)]
pub struct FunctionAttributes {
    pub flags: Attributes,
    pub features: TargetFeatures,
    pub codegen: CodegenFlags,
    /// What `target-features` takes away from the processor, in whichever order the two come.
    removed_features: TargetFeatures,
    pub wants_unwind_table: bool,
    pub patchable_bytes: u16,
    /// From how many bytes on an array counts as a buffer for the stack protector.
    pub buffer_size: Option<u64>,
    /// The arguments whose product is the size of the object that a call returns.
    pub allocation_size: [Option<u32>; 2],
    pub sections: Vec<(Contents, String)>,
    pub checks: Option<Box<Checks>>,
}

impl FunctionAttributes {
    pub fn add(&mut self, other: &FunctionAttributes) {
        self.flags |= other.flags;
        self.features |= other.features;
        self.codegen |= other.codegen;
        self.wants_unwind_table |= other.wants_unwind_table;
        self.patchable_bytes = self.patchable_bytes.max(other.patchable_bytes);
        self.buffer_size = other.buffer_size.or(self.buffer_size);
        self.allocation_size = self.allocation_size.max(other.allocation_size);
        self.sections.extend_from_slice(&other.sections);
        self.checks = other.checks.clone().or(self.checks.take());
    }

    /// Applies a keyword that needs no arguments.
    pub fn add_keyword(&mut self, effect: Effect) {
        match effect {
            Effect::Flags(flags) => self.flags |= flags,
            Effect::Codegen(flags) => self.codegen |= flags,
            Effect::UnwindTable => self.wants_unwind_table = true,
            _ => {}
        }
    }

    pub fn align_stack(&mut self, bytes: u64) -> Checked<()> {
        self.flags |= Attributes::REALIGN_STACK;
        match bytes {
            ..=STACK_ALIGNMENT => Ok(()),
            _ => Err(refusal("attribute `alignstack`", "Firn aligns the stack to 16 bytes")),
        }
    }

    /// Applies `memory`, given what may be done through the arguments and what to other memory.
    pub fn limit_memory(&mut self, arguments: MemoryAccess, elsewhere: MemoryAccess) {
        let promises = [
            (Attributes::NO_READS, !(arguments | elsewhere).contains(MemoryAccess::READ)),
            (Attributes::NO_WRITES, !(arguments | elsewhere).contains(MemoryAccess::WRITE)),
            (Attributes::ONLY_ARGUMENT_MEMORY, elsewhere.is_empty()),
        ];
        self.flags.extend(promises.into_iter().filter_map(|(flag, holds)| holds.then_some(flag)));
    }

    /// Applies `"key"="value"`.
    pub fn add_string(&mut self, key: &[u8], value: &[u8]) -> Checked<()> {
        let refused = |reason| refusal(&format!("attribute `\"{}\"`", printable(key)), reason);
        let number = || decimal(value).ok_or_else(|| format!("attribute `\"{}\"` needs a number", printable(key)));
        let effect = match STRINGS.find_with_value(key, value).unwrap_or(Treatment::UNKNOWN) {
            Treatment::Honoured(effect) => effect,
            Treatment::Ignored(_) => return Ok(()),
            Treatment::Refused(reason) => return Err(refused(reason)),
        };
        match effect {
            Effect::TargetFeatures => target_features(self, value)?,
            Effect::TargetProcessor => self.features |= of_processor(value).without(self.removed_features),
            Effect::ProbeSize if number()? < PROBE_DISTANCE => {
                return Err(refused("Firn probes the stack every 4,096 bytes"));
            }
            Effect::BufferSize => self.buffer_size = Some(number()?),
            Effect::Section(contents) => self.sections.push((contents, name_text(value)?)),
            Effect::ErrorIfCalled => self.checks.get_or_insert_default().error_if_called = Some(name_text(value)?),
            Effect::WarningIfCalled => self.checks.get_or_insert_default().warning_if_called = Some(name_text(value)?),
            Effect::FrameLimit => self.checks.get_or_insert_default().frame_limit = number()?.try_into().ok(),
            Effect::PatchableEntry => {
                self.patchable_bytes = number()?.try_into().map_err(|_| refused("the limit is 65,535 bytes"))?;
            }
            Effect::ZeroRegisters => {
                self.codegen |=
                    zeroed_registers(value).ok_or_else(|| refused("Firn knows no such set of registers"))?;
                // A jump to another function would skip the clearing.
                self.flags |= Attributes::NO_TAIL_CALLS;
            }
            _ => self.add_keyword(effect),
        }
        Ok(())
    }

    /// Adds what follows from the rest of a function's header.
    pub fn complete(&mut self, name: &str, has_body: bool, types: &Types, result: Type) {
        if (Convention { types, features: self.features }).returns_in_memory(result) {
            self.flags -= Attributes::NO_WRITES;
        }
        if self.flags.contains(Attributes::NO_UNWIND) && !self.wants_unwind_table && has_body {
            self.flags |= Attributes::NO_UNWIND_TABLE;
        }
        if !has_body && RETURN_TWICE.contains(&name) {
            self.flags |= Attributes::RETURNS_TWICE;
        }
    }

    /// The section that `#pragma clang section` has named.
    pub fn section_for(&self, contents: Contents) -> Option<String> {
        self.sections.iter().find(|(kind, name)| *kind == contents && !name.is_empty()).map(|(_, name)| name.clone())
    }
}

impl Parameter {
    /// Applies `dereferenceable`.
    pub fn allow_reading(&mut self, bytes: u64) {
        self.dereferenceable = bytes.try_into().unwrap_or(u16::MAX);
    }

    /// Applies `byval`, once the alignment is known.
    pub fn pass_by_value(&mut self, copied: Type, types: &Types) -> Checked<()> {
        let size = Some(types.size(copied)).filter(|&size| size <= limits::FRAME_BYTES);
        let size = size.ok_or("an argument must be smaller than 2 GiB, which is the limit")? as u32;
        let align = if self.align == 0 { types.align(copied) as u32 } else { self.align };
        self.passing = Passing::ByValue { size, align };
        Ok(())
    }
}

/// The effect of a keyword, unless it is ignored.
pub fn effect_of<E>(keyword: &[u8], treatment: Treatment<E>) -> Checked<Option<E>> {
    match treatment {
        Treatment::Honoured(effect) => Ok(Some(effect)),
        Treatment::Ignored(_) => Ok(None),
        Treatment::Refused(reason) => Err(refusal(&format!("attribute `{}`", printable(keyword)), reason)),
    }
}

/// The calling convention with this name. `fastcc` and `coldcc` may be the C one, since only compiled code shares them.
pub fn convention_named(name: &[u8]) -> Checked<CallingConvention> {
    match name {
        b"ccc" | b"fastcc" | b"coldcc" | b"x86_64_sysvcc" => Ok(CallingConvention::SystemV),
        b"win64cc" => Ok(CallingConvention::Win64),
        b"preserve_mostcc" => Ok(CallingConvention::PreserveMost),
        b"preserve_nonecc" => Ok(CallingConvention::PreserveNone),
        _ => Err(format!("calling convention `{}` is not supported", printable(name))),
    }
}

/// Reads a value of `zero-call-used-regs`, such as `used-gpr-arg`.
fn zeroed_registers(value: &[u8]) -> Option<CodegenFlags> {
    let all = CodegenFlags::ZERO_GENERAL | CodegenFlags::ZERO_VECTOR;
    value.split(|&byte| byte == b'-').try_fold(all, |flags, word| match word {
        b"all" => Some(flags),
        b"used" => Some(flags | CodegenFlags::ZERO_ONLY_USED),
        b"gpr" => Some(flags - CodegenFlags::ZERO_VECTOR),
        b"arg" => Some(flags | CodegenFlags::ZERO_ONLY_ARGUMENTS),
        _ => None,
    })
}

/// A later entry overrides an earlier one.
fn target_features(attributes: &mut FunctionAttributes, list: &[u8]) -> Checked<()> {
    let mut settled = hashbrown::HashSet::new();
    let entries = list.rsplit(|&byte| byte == b',');
    for entry in entries.filter(|entry| entry.split_first().is_some_and(|(_, name)| settled.insert(name))) {
        if let Some(Treatment::Honoured(flags)) = MITIGATIONS.find(entry) {
            attributes.codegen |= flags;
        } else if let Treatment::Refused(reason) = FEATURES.find(entry).unwrap_or(Treatment::UNKNOWN) {
            return Err(refusal(&format!("target feature `{}`", printable(entry)), reason));
        }
    }
    if attributes.codegen.contains(CodegenFlags::RETPOLINE) {
        attributes.flags |= Attributes::NO_JUMP_TABLES;
    }
    // Adding a feature adds what it builds on, and removing one removes what builds on it.
    for (&sign, name) in list.split(|&byte| byte == b',').filter_map(<[u8]>::split_first) {
        if sign == b'+' {
            attributes.features |= named(name).with_implied();
        } else {
            attributes.features = attributes.features.without(named(name));
            attributes.removed_features |= named(name);
        }
    }
    Ok(())
}
