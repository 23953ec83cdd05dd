//! The table of types. Every pointer type of LLVM 14 becomes `ptr`.

use firn_schema::Mode;

use super::{
    codes::ty,
    damaged, require,
    stream::{Block, Fields, SharedAbbreviations},
    unknown,
};
use crate::import::{
    error::Checked,
    limits,
    types::{SCALABLE_VECTORS, Scalar, Shape, Type, TypeTable, Types},
};

pub struct Signature {
    pub result: Type,
    pub parameters: Vec<Type>,
    pub variadic: bool,
}

enum Entry {
    Value(Type),
    Function(Box<Signature>),
    /// With the message for whoever uses it.
    Refused(String),
}

/// Types by number.
pub struct TypeList {
    pub table: TypeTable,
    entries: Vec<Entry>,
}

impl TypeList {
    pub fn read(block: Option<Block>, shared: &SharedAbbreviations, packs_wide_integers: bool) -> Checked<TypeList> {
        let mut records = Vec::new();
        block.into_iter().try_for_each(|block| {
            block.for_each_record(shared, |record| {
                if !matches!(record.code, ty::COUNT | ty::NAME) {
                    records.push((record.code, record.fields.clone()));
                }
                Ok(())
            })
        })?;
        let mut empty = TypeTable::default();
        empty.packs_wide_integers = packs_wide_integers;
        let entries = records.iter().map(|_| None).collect();
        let mut resolver = Resolver { records: &records, entries, types: Types::new(&empty) };
        (0..records.len()).for_each(|number| resolver.resolve(number, 0));
        Ok(TypeList { table: resolver.types.own, entries: resolver.entries.into_iter().flatten().collect() })
    }

    /// A type other than a function's.
    #[inline]
    pub fn get(&self, number: u64) -> Checked<Type> {
        match self.entries.get(number as usize) {
            Some(&Entry::Value(ty)) => Ok(ty),
            other => Err(refusal(other)),
        }
    }

    /// A type that memory can hold.
    #[inline]
    pub fn sized(&self, number: u64) -> Checked<Type> {
        let ty = self.get(number)?;
        require(ty.is_sized(), "a type in memory has no size").map(|()| ty)
    }

    #[inline]
    pub fn signature(&self, number: u64) -> Checked<&Signature> {
        match self.entries.get(number as usize) {
            Some(Entry::Function(signature)) => Ok(signature),
            other => Err(refusal(other)),
        }
    }

    /// A type or, for a function's, that of its result.
    pub fn get_or_result(&self, number: u64) -> Checked<Type> {
        self.signature(number).map(|signature| signature.result).or_else(|_| self.get(number))
    }
}

#[cold]
fn refusal(entry: Option<&Entry>) -> String {
    match entry {
        Some(Entry::Refused(message)) => message.clone(),
        _ => damaged("a type is missing, or of the wrong kind"),
    }
}

/// With typed pointers, a struct can come before one that it holds. So each type is resolved when it is first needed.
struct Resolver<'r> {
    records: &'r [(u64, Vec<u64>)],
    entries: Vec<Option<Entry>>,
    types: Types<'r>,
}

impl Resolver<'_> {
    fn resolve(&mut self, number: usize, depth: u32) {
        if let Some(slot @ None) = self.entries.get_mut(number) {
            *slot = Some(Entry::Refused(String::new()));
            let (code, fields) = &self.records[number];
            self.entries[number] = Some(self.entry(*code, Fields(fields), depth).unwrap_or_else(Entry::Refused));
        }
    }

    fn member(&mut self, number: u64, depth: u32) -> Checked<Type> {
        if depth >= limits::NESTING {
            return Err(limits::too_deep());
        }
        self.resolve(number as usize, depth + 1);
        match self.entries.get(number as usize).and_then(Option::as_ref) {
            Some(&Entry::Value(ty)) => Ok(ty),
            Some(Entry::Refused(message)) if message.is_empty() => Err(damaged("a type contains itself")),
            other => Err(refusal(other)),
        }
    }

    fn members(&mut self, Fields(numbers): Fields, depth: u32) -> Checked<Vec<Type>> {
        numbers.iter().map(|&number| self.member(number, depth)).collect()
    }

    fn entry(&mut self, code: u64, mut fields: Fields, depth: u32) -> Checked<Entry> {
        let float = |mode| Type::Scalar(Scalar::Float(mode));
        Ok(Entry::Value(match code {
            ty::VOID => Type::Void,
            ty::LABEL => Type::Label,
            ty::METADATA => Type::Metadata,
            ty::TOKEN => Type::TOKEN,
            ty::OPAQUE | ty::X86_AMX => Type::Opaque,
            ty::HALF => float(Mode::F16),
            ty::FLOAT => float(Mode::F32),
            ty::DOUBLE => float(Mode::F64),
            ty::X86_FP80 => float(Mode::F80),
            ty::FP128 => float(Mode::F128),
            ty::BFLOAT => Type::Scalar(Scalar::BrainFloat),
            ty::X86_MMX => Type::Vector(Scalar::Int(64), 1),
            ty::INTEGER | ty::BYTE => Type::integer(fields.next()?)?,
            ty::POINTER | ty::TYPED_POINTER => {
                Type::pointer(fields.0.get(usize::from(code == ty::TYPED_POINTER)).copied().unwrap_or(0))?
            }
            ty::ARRAY => {
                let [length, element] = fields.array()?;
                let element = self.member(element, depth)?;
                self.types.intern(Shape::Array { element, length })?
            }
            ty::VECTOR => {
                let [count, lane] = fields.array()?;
                if fields.optional() != 0 {
                    return Err(SCALABLE_VECTORS.into());
                }
                let lane = self.member(lane, depth)?;
                self.types.vector(lane, Type::checked_lane_count(count)?)?
            }
            ty::STRUCT | ty::NAMED_STRUCT => {
                let shape = Shape::Struct { packed: fields.next()? != 0, fields: self.members(fields, depth)? };
                self.types.intern(shape)?
            }
            ty::FUNCTION => {
                let [variadic, result] = fields.array()?;
                let (result, parameters) = (self.member(result, depth)?, self.members(fields, depth)?);
                return Ok(Entry::Function(Box::new(Signature { result, parameters, variadic: variadic != 0 })));
            }
            ty::PPC_FP128 => return Err("`ppc_fp128` is not supported".into()),
            ty::TARGET => return Err("`target` types are not supported".into()),
            _ => return Err(unknown("a type", code)),
        }))
    }
}
