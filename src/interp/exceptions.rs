//! Throwing and catching, as in the Itanium C++ ABI. An exception is known by the address of the thrown object.

use firn_schema::{Clause, Handler};
use hashbrown::HashMap;

use super::{
    Interpreter, Outcome, Stop, Value, effects::address, memory::split, routine::Routine, undefined, unsupported,
};
use crate::ir::{Attributes, Detail, Index, Mode, NodeId, Op};

/// The selector of an exception that a filter does not let pass.
const FILTERED: Value = Value::new(u32::MAX as u128);

#[derive(Default)]
pub struct Exceptions {
    /// For each exception, its type and the type's bases.
    types: HashMap<u64, Vec<u64>>,
    /// The exceptions whose handlers are running.
    pub caught: Vec<u64>,
}

/// How the name of a pointer type's `std::type_info` begins.
const POINTER_TYPE: &str = "_ZTIP";

/// The selector of a type, or of "any type".
pub fn selector(kind: Option<u64>) -> Value {
    (u64::from(split(kind.unwrap_or(0)).0) + 1).into()
}

impl Interpreter<'_> {
    pub(super) fn throw(&mut self, exception: u64, kind: u64) -> Outcome {
        let mut types = vec![kind];
        while let Some(base) = self.base_of(types[types.len() - 1])? {
            self.spend(1)?;
            types.push(base);
        }
        self.exceptions.types.insert(exception, types);
        self.unwind(exception)
    }

    /// What a handler gets: the exception's address or, if a pointer was thrown, that pointer.
    pub(super) fn caught_object(&mut self, exception: u64) -> Outcome<Value> {
        let kind = self.exceptions.types.get(&exception).map(|types| types[0]);
        match kind.and_then(|kind| self.owner_of(kind)) {
            Some(name) if name.starts_with(POINTER_TYPE) => self.memory.load(exception, 8, 1),
            _ => Ok(exception.into()),
        }
    }

    /// The name of the symbol that an address leads into.
    fn owner_of(&self, pointer: u64) -> Option<&str> {
        let owner = self.addresses.iter().position(|&address| split(address).0 == split(pointer).0)?;
        Some(&self.unit.symbols[owner].name)
    }

    /// Reads a `std::type_info`, whose own class says how it lists its bases.
    fn base_of(&mut self, kind: u64) -> Outcome<Option<u64>> {
        let Some(table) = self.memory.load(kind, 8, 1).ok().and_then(Value::known) else { return Ok(None) };
        match self.owner_of(table as u64) {
            Some("_ZTVN10__cxxabiv120__si_class_type_infoE") => address(self.memory.load(kind + 16, 8, 1)?).map(Some),
            Some("_ZTVN10__cxxabiv121__vmi_class_type_infoE" | "_ZTVN10__cxxabiv119__pointer_type_infoE") => {
                unsupported("a throw of a pointer to a class, or of a class with several or virtual bases")
            }
            _ => Ok(None),
        }
    }

    /// Ends calls until one has an exception edge that takes this exception.
    pub(super) fn unwind(&mut self, exception: u64) -> Outcome {
        let Some(types) = self.exceptions.types.get(&exception).cloned() else {
            return undefined("unwinding with something that was not thrown");
        };
        while let Some(frame) = self.frames.last_mut() {
            let (routine, call) = (frame.routine.clone(), frame.current());
            let fork = frame.plan[frame.plan.len() - 1];
            if routine[call].is_tested
                && let Some(selector) = catches(&routine, fork, &types)
            {
                frame.failed = Some(call);
                routine[call]
                    .members
                    .iter()
                    .for_each(|&proj| frame.values[proj.index()] = Value::poison(routine[proj].mode));
                frame.set_results(fork, 2, &[exception.into(), selector.map(|bits| bits & Mode::I32.mask())]);
                return Ok(());
            }
            if routine.header.attributes.contains(Attributes::NO_UNWIND) {
                return undefined("an exception leaves a function that promises not to unwind");
            }
            self.pop_frames(self.frames.len() - 1);
        }
        Err(Stop::Uncaught)
    }
}

/// The selector with which an exception of these types takes a Try's edge, if it does.
fn catches(routine: &Routine, fork: NodeId, types: &[u64]) -> Option<Value> {
    let Some(Detail::Handler(Handler { clauses, cleanup })) = routine.detail(&routine[fork]) else {
        return (routine[fork].op == Op::TRY).then_some(Value::new(0));
    };
    let kind = |&slot: &u32| routine.addresses[slot as usize];
    let matched = clauses.iter().find_map(|clause| match clause {
        Clause::Catch(slot) => {
            let caught = slot.as_ref().map(kind);
            caught.is_none_or(|caught| types.contains(&caught)).then(|| selector(caught))
        }
        Clause::Filter(slots) => (!slots.iter().any(|slot| types.contains(&kind(slot)))).then_some(FILTERED),
    });
    matched.or(cleanup.then_some(Value::new(0)))
}
