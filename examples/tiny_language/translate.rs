//! From syntax to a Firn unit. An object is its class's address and then its fields; an array is its length and then
//! its elements. All are words of eight bytes, and neighbouring bit-fields share one.

use std::{collections::HashMap, ops::Range};

use firn::{Conversion, Datum, FunctionBuilder, Label, Mode, Node, Op, Relation, Symbol, Unit, UnitBuilder, Variable};

use crate::{
    Result,
    syntax::{Class, Expression, Statement},
};

const WORD: u64 = 8;
const LONGEST_ARRAY: u128 = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Type<'s> {
    Integer,
    Array,
    Object(&'s str),
}

#[derive(Clone)]
struct Layout<'s> {
    descriptor: Symbol,
    size: u64,
    /// Each field's offset, and its bits if it has only some.
    fields: HashMap<&'s str, (u64, Option<Range<u8>>)>,
}

struct Translator<'s, 'f, 'g> {
    f: &'f mut FunctionBuilder<'g>,
    layouts: HashMap<&'s str, Layout<'s>>,
    variables: HashMap<&'s str, (Variable, Type<'s>)>,
    calloc: Symbol,
    printf: Symbol,
    format: Symbol,
    bad_index: Label,
    bad_cast: Label,
}

pub fn program(name: &str, classes: &[Class], statements: &[Statement]) -> Result<Unit> {
    let mut unit = UnitBuilder::new(name);
    let layouts = lay_out(&mut unit, classes)?;
    let calloc = unit.declare("calloc", &[Mode::I64, Mode::I64], &[Mode::Ptr]);
    let printf = unit.declare_variadic("printf", &[Mode::Ptr], &[Mode::I32]);
    let texts = [("format", "%ld\n\0"), ("bad_index", "index out of range\n\0"), ("bad_cast", "wrong class\n\0")];
    let [format, complaints @ ..] = texts.map(|(name, text)| unit.constant(name, &[Datum::Bytes(text.as_bytes())]));
    let main = unit.declare("main", &[], &[Mode::I32]);
    unit.define(main, |f| -> Result<()> {
        let (bad_index, bad_cast, variables) = (f.label(), f.label(), HashMap::new());
        let mut translator = Translator { f, layouts, variables, calloc, printf, format, bad_index, bad_cast };
        let translated = translator.block(statements);
        let [success, failure] = [0, 1].map(|status| f.constant(Mode::I32, status));
        f.return_values(&[success]);
        for (label, complaint) in [bad_index, bad_cast].into_iter().zip(complaints) {
            f.place(label);
            let text = f.address(complaint);
            f.call(printf, &[text]);
            f.return_values(&[failure]);
        }
        translated
    })??;
    Ok(unit.finish()?)
}

fn lay_out<'s>(unit: &mut UnitBuilder, classes: &[Class<'s>]) -> Result<HashMap<&'s str, Layout<'s>>> {
    let mut layouts: HashMap<&str, Layout> = HashMap::new();
    for Class { name, parent, fields } in classes {
        let parent = parent.map(|parent| layouts.get(parent).ok_or(format!("no class `{parent}`"))).transpose()?;
        let link = parent.map_or(Datum::Zeros(WORD), |parent| Datum::Address(parent.descriptor));
        let descriptor = unit.constant(&format!("class.{name}"), &[link]);
        let root = Layout { descriptor, size: WORD, fields: HashMap::new() };
        let (mut layout, mut used_bits) = (Layout { descriptor, ..parent.cloned().unwrap_or(root) }, 64);
        for &(field, bits) in fields {
            let width = Some(bits.unwrap_or(64)).filter(|width| (1..=64).contains(width)).ok_or("1 to 64 bits")?;
            if used_bits + width > 64 {
                (layout.size, used_bits) = (layout.size + WORD, 0);
            }
            layout.fields.insert(field, (layout.size - WORD, bits.map(|_| used_bits..used_bits + width)));
            used_bits += width;
        }
        layouts.insert(name, layout);
    }
    Ok(layouts)
}

impl<'s> Translator<'s, '_, '_> {
    fn block(&mut self, statements: &[Statement<'s>]) -> Result<()> {
        let outer = self.variables.clone();
        statements.iter().try_for_each(|statement| self.statement(statement))?;
        self.variables = outer;
        Ok(())
    }

    fn statement(&mut self, statement: &Statement<'s>) -> Result<()> {
        match statement {
            Statement::Let(name, value) => {
                let (value, ty) = self.value(value)?;
                let variable = self.f.variable(if ty == Type::Integer { Mode::I64 } else { Mode::Ptr });
                self.f.set(variable, value);
                self.variables.insert(name, (variable, ty));
            }
            Statement::Assign(Expression::Variable(name), value) => {
                let (variable, ty) = self.variable(name)?;
                let value = self.typed(value, ty)?;
                self.f.set(variable, value);
            }
            Statement::Assign(place, value) => {
                let (value, address) = (self.typed(value, Type::Integer)?, self.address(place)?);
                self.f.store(address, value);
            }
            Statement::Print(value) => {
                let arguments = [self.f.address(self.format), self.typed(value, Type::Integer)?];
                self.f.call(self.printf, &arguments);
            }
            Statement::While(condition, statements) => {
                let [test, body, end] = [(); 3].map(|()| self.f.label());
                self.f.place(test);
                let (value, zero) = (self.typed(condition, Type::Integer)?, self.f.constant(Mode::I64, 0));
                let goes_on = self.f.compare(Relation::NotEqual, value, zero);
                self.f.branch(goes_on, body, end);
                self.f.place(body);
                let translated = self.block(statements);
                self.f.jump(test);
                self.f.place(end);
                translated?;
            }
        }
        Ok(())
    }

    fn value(&mut self, expression: &Expression<'s>) -> Result<(Node, Type<'s>)> {
        Ok(match expression {
            Expression::Number(number) => (self.f.constant(Mode::I64, *number as u128), Type::Integer),
            Expression::Variable(name) => self.variable(name).map(|(variable, ty)| (self.f.get(variable), ty))?,
            Expression::New(class) => (self.new_object(class)?, Type::Object(class)),
            Expression::Array(length) => (self.new_array(length)?, Type::Array),
            Expression::Copy(original) => {
                let (original, class) = self.object(original)?;
                let twin = self.new_object(class)?;
                let [to, from] = [twin, original].map(|object| self.f.field(object, "fields", WORD));
                self.f.copy(to, from, self.layout(class)?.size - WORD);
                (twin, Type::Object(class))
            }
            Expression::Cast(object, class) => {
                let (object, descriptor) = (self.object(object)?.0, self.f.address(self.layout(class)?.descriptor));
                (self.f.instance_of(object, descriptor, self.bad_cast), Type::Object(class))
            }
            Expression::Field(..) | Expression::Element(..) => {
                let address = self.address(expression)?;
                (self.f.load(address, Mode::I64), Type::Integer)
            }
            Expression::Binary(operator, left, right) => (self.binary(operator, left, right)?, Type::Integer),
        })
    }

    fn binary(&mut self, operator: &str, left: &Expression<'s>, right: &Expression<'s>) -> Result<Node> {
        let (left, right) = (self.typed(left, Type::Integer)?, self.typed(right, Type::Integer)?);
        Ok(match operator {
            "+" => self.f.binary(Op::ADD, left, right),
            "-" => self.f.binary(Op::SUB, left, right),
            "*" => self.f.binary(Op::MUL, left, right),
            _ => {
                let is_less = self.f.compare(Relation::Less, left, right);
                self.f.convert(Conversion::ZeroExtend, is_less, Mode::I64)
            }
        })
    }

    fn address(&mut self, place: &Expression<'s>) -> Result<Node> {
        match place {
            Expression::Field(object, name) => {
                let (object, class) = self.object(object)?;
                match self.layout(class)?.fields.get(name).cloned().ok_or(format!("`{class}` has no `{name}`"))? {
                    (offset, Some(bits)) => Ok(self.f.bit_field(object, name, offset, bits, false)),
                    (offset, None) => Ok(self.f.field(object, name, offset)),
                }
            }
            Expression::Element(array, index) => {
                let (array, index) = (self.typed(array, Type::Array)?, self.typed(index, Type::Integer)?);
                let (zero, length) = (self.f.constant(Mode::I64, 0), self.f.load(array, Mode::I64));
                let index = self.f.bound(index, zero, length, self.bad_index);
                let elements = self.f.field(array, "elements", WORD);
                Ok(self.f.element(elements, index, WORD))
            }
            _ => Err("only variables, fields and elements can be assigned".into()),
        }
    }

    fn new_object(&mut self, class: &str) -> Result<Node> {
        let &Layout { descriptor, size, .. } = self.layout(class)?;
        let arguments = [self.f.constant(Mode::I64, 1), self.f.size_of(class, size)];
        let (object, descriptor) = (self.f.call(self.calloc, &arguments)[0], self.f.address(descriptor));
        self.f.store(object, descriptor);
        Ok(object)
    }

    fn new_array(&mut self, length: &Expression<'s>) -> Result<Node> {
        let [zero, one, word, limit] = [0, 1, WORD.into(), LONGEST_ARRAY].map(|it| self.f.constant(Mode::I64, it));
        let length = self.typed(length, Type::Integer)?;
        let length = self.f.bound(length, zero, limit, self.bad_index);
        let words = self.f.binary(Op::ADD, length, one);
        let array = self.f.call(self.calloc, &[words, word])[0];
        self.f.store(array, length);
        Ok(array)
    }

    fn typed(&mut self, expression: &Expression<'s>, wanted: Type) -> Result<Node> {
        let (value, ty) = self.value(expression)?;
        if ty == wanted { Ok(value) } else { Err(format!("expected {wanted:?}, found {ty:?}").into()) }
    }

    fn object(&mut self, expression: &Expression<'s>) -> Result<(Node, &'s str)> {
        match self.value(expression)? {
            (object, Type::Object(class)) => Ok((object, class)),
            (_, ty) => Err(format!("expected an object, found {ty:?}").into()),
        }
    }

    fn variable(&self, name: &str) -> Result<(Variable, Type<'s>)> {
        Ok(*self.variables.get(name).ok_or(format!("no variable `{name}`"))?)
    }

    fn layout(&self, class: &str) -> Result<&Layout<'s>> {
        Ok(self.layouts.get(class).ok_or(format!("no class `{class}`"))?)
    }
}
