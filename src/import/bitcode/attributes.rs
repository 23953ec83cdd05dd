//! The tables of attributes. A group holds those of one parameter, result or function, and a list joins the groups of
//! one function or call. Each attribute is looked up by its keyword, in the tables that text uses.

use firn_schema::{CallingConvention, ParamFacts, Passing};
use hashbrown::HashMap;

use super::{
    codes::ATTRIBUTES,
    damaged,
    metadata::MetadataTable,
    require,
    stream::{Block, Fields, SharedAbbreviations, characters},
    types::TypeList,
    unknown,
};
use crate::import::{
    attributes::{FunctionAttributes, MemoryAccess, convention_named, effect_of},
    body::Parameter,
    error::Checked,
    support::{
        Treatment,
        attributes::{Effect, KEYWORDS, PARAMETERS, ParameterEffect},
    },
    symbols::alignment,
    types::{Type, Types},
};

/// The position that a group for a whole function has. A result has 0, and parameters follow.
const WHOLE_FUNCTION: u64 = u32::MAX as u64;

#[derive(Clone, Copy)]
enum Group {
    /// In [`AttributeLists::functions`].
    Function(usize),
    /// With its position. The type is left open.
    Parameter(u64, Parameter),
}

#[derive(Default)]
struct List {
    function: usize,
    /// By position.
    parameters: Vec<(u64, Parameter)>,
}

/// By number. The first of both is empty.
pub struct AttributeLists {
    functions: Vec<FunctionAttributes>,
    lists: Vec<List>,
}

enum Attribute<'r> {
    Keyword(&'static [u8], Argument),
    String(&'r [u64], &'r [u64]),
}

#[derive(Clone, Copy)]
enum Argument {
    Nothing,
    /// An integer, or the number of a type.
    Number(u64),
    Range((u64, u64)),
}

impl AttributeLists {
    pub fn read(
        groups: Option<Block>,
        lists: Option<Block>,
        shared: &SharedAbbreviations,
        types: &TypeList,
        metadata: &mut MetadataTable,
    ) -> Checked<AttributeLists> {
        let mut all = AttributeLists { functions: vec![FunctionAttributes::default()], lists: vec![List::default()] };
        let (Some(groups), Some(lists)) = (groups, lists) else { return Ok(all) };
        let mut by_number = HashMap::new();
        groups.for_each_record(shared, |record| {
            let mut fields = Fields(&record.fields);
            let [number, position] = fields.array()?;
            let group = if position == WHOLE_FUNCTION {
                all.functions.push(function_group(fields)?);
                Group::Function(all.functions.len() - 1)
            } else {
                Group::Parameter(position, parameter_group(fields, types, metadata)?)
            };
            by_number.insert(number, group);
            Ok(())
        })?;
        lists.for_each_record(shared, |record| {
            let mut list = List::default();
            for number in &record.fields {
                match *by_number.get(number).ok_or_else(|| damaged("a group of attributes is missing"))? {
                    Group::Function(index) => list.function = index,
                    Group::Parameter(position, parameter) => list.parameters.push((position, parameter)),
                }
            }
            require(list.parameters.is_sorted_by(|a, b| a.0 < b.0), "a list of attributes is out of order")?;
            all.lists.push(list);
            Ok(())
        })?;
        Ok(all)
    }

    fn list(&self, number: u64) -> Checked<&List> {
        self.lists.get(number as usize).ok_or_else(|| damaged("a list of attributes is missing"))
    }

    /// What a list says of the function, call or variable itself.
    pub fn of_function(&self, list: u64) -> Checked<&FunctionAttributes> {
        Ok(&self.functions[self.list(list)?.function])
    }

    /// Gives a result and parameters their attributes.
    pub fn apply(&self, list: u64, result: &mut Parameter, parameters: &mut [Parameter]) -> Checked<()> {
        for &(position, attributes) in &self.list(list)?.parameters {
            let parameter = match position.checked_sub(1) {
                None => &mut *result,
                Some(index) => {
                    parameters.get_mut(index as usize).ok_or_else(|| damaged("attributes lack a parameter"))?
                }
            };
            let is_copied = matches!(attributes.passing, Passing::ByValue { .. });
            require(!is_copied || position > 0 && parameter.ty == Type::PTR, "`byval` is not on a pointer parameter")?;
            *parameter = Parameter { ty: parameter.ty, ..attributes };
        }
        Ok(())
    }
}

fn next_attribute<'r>(fields: &mut Fields<'r>) -> Checked<Attribute<'r>> {
    let form = fields.next()?;
    if let 3 | 4 = form {
        let mut string = || {
            let string = fields.take(fields.0.iter().take_while(|&&character| character != 0).count() as u64)?;
            fields.next().map(|_| string)
        };
        return Ok(Attribute::String(string()?, if form == 4 { string()? } else { &[] }));
    }
    let number = fields.next()?;
    let keyword = ATTRIBUTES.get(number.wrapping_sub(1) as usize).ok_or_else(|| unknown("an attribute", number))?;
    let argument = match form {
        0 | 5 => Argument::Nothing,
        1 | 6 => Argument::Number(fields.next()?),
        7 => fields.next().and_then(|bits| fields.range(bits))?.map_or(Argument::Nothing, Argument::Range),
        8 => {
            let [count, bits] = fields.array()?;
            (0..count).try_for_each(|_| fields.range(bits).map(drop)).map(|()| Argument::Nothing)?
        }
        _ => return Err(unknown("a form of attribute", form)),
    };
    Ok(Attribute::Keyword(keyword.as_bytes(), argument))
}

impl Argument {
    fn number(self) -> Checked<u64> {
        if let Argument::Number(number) = self { Ok(number) } else { Err(damaged("an attribute lacks its argument")) }
    }
}

fn function_group(mut fields: Fields) -> Checked<FunctionAttributes> {
    let mut attributes = FunctionAttributes::default();
    while !fields.is_empty() {
        let (keyword, argument) = match next_attribute(&mut fields)? {
            Attribute::Keyword(keyword, argument) => (keyword, argument),
            Attribute::String(key, value) => {
                attributes.add_string(&characters(key), &characters(value))?;
                continue;
            }
        };
        match effect_of(keyword, KEYWORDS.find(keyword).unwrap_or(Treatment::UNKNOWN))? {
            Some(Effect::Memory) => {
                // Two bits for each kind of memory, that of the arguments first. The top byte holds a version.
                let bits = argument.number()?;
                let access = |kind: u32| MemoryAccess::from_bits_truncate((bits >> (2 * kind)) as u8);
                attributes.limit_memory(access(0), (1..28).map(access).collect());
            }
            Some(Effect::AllocationSize) => {
                let (size, count) = ((argument.number()? >> 32) as u32, argument.number()? as u32);
                attributes.allocation_size = [Some(size), Some(count).filter(|&count| count != u32::MAX)];
            }
            Some(Effect::AlignStack) => attributes.align_stack(argument.number()?)?,
            Some(effect) => attributes.add_keyword(effect),
            None => {}
        }
    }
    Ok(attributes)
}

fn parameter_group(mut fields: Fields, types: &TypeList, metadata: &mut MetadataTable) -> Checked<Parameter> {
    let (mut parameter, mut copied) = (Parameter::plain(Type::Void), None);
    while !fields.is_empty() {
        let (keyword, argument) = match next_attribute(&mut fields)? {
            Attribute::Keyword(keyword, argument) => (keyword, argument),
            Attribute::String(key, value) => {
                FunctionAttributes::default().add_string(&characters(key), &characters(value))?;
                continue;
            }
        };
        match effect_of(keyword, PARAMETERS.find(keyword).unwrap_or(Treatment::UNKNOWN))? {
            Some(ParameterEffect::Passed(passing)) => parameter.passing = passing,
            Some(ParameterEffect::Facts(facts)) => parameter.facts |= facts,
            Some(ParameterEffect::Captures) if argument.number()? & !CAPTURED_ADDRESS == 0 => {
                parameter.facts |= ParamFacts::NO_CAPTURE;
            }
            Some(ParameterEffect::Range) if let Argument::Range(range) = argument => {
                parameter.range = Some(metadata.add_range(range));
            }
            Some(ParameterEffect::Align) => parameter.align = alignment(argument.number()?)?,
            Some(ParameterEffect::Dereferenceable) => parameter.allow_reading(argument.number()?),
            Some(ParameterEffect::ElementType) => parameter.element = Some(types.get_or_result(argument.number()?)?),
            Some(ParameterEffect::ByValue) => copied = Some(types.sized(argument.number()?)?),
            Some(ParameterEffect::Captures | ParameterEffect::Range) | None => {}
        }
    }
    if let Some(copied) = copied {
        parameter.pass_by_value(copied, &Types::new(&types.table))?;
    }
    Ok(parameter)
}

/// The bits of `captures` that let a callee keep or return an address as a number. Nothing can be accessed through it.
const CAPTURED_ADDRESS: u64 = 0x33;

/// The calling convention with this number.
pub fn convention(number: u64) -> Checked<CallingConvention> {
    let name = match number {
        0 => "ccc",
        8 => "fastcc",
        9 => "coldcc",
        14 => "preserve_mostcc",
        15 => "preserve_allcc",
        16 => "swiftcc",
        18 => "tailcc",
        21 => "preserve_nonecc",
        78 => "x86_64_sysvcc",
        79 => "win64cc",
        80 => "x86_vectorcallcc",
        83 => "x86_intrcc",
        92 => "x86_regcallcc",
        _ => &format!("cc{number}"),
    };
    convention_named(name.as_bytes())
}
