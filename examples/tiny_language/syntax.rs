//! The language and its parser.
//!
//! ```text
//! program    = class* statement*
//! class      = "class" NAME (":" NAME)? "{" (NAME (":" BITS)? ","?)* "}"
//! statement  = "let" NAME "=" expression ";" | expression "=" expression ";" | "print" expression ";"
//!            | "while" expression "{" statement* "}"
//! expression = operand (("<" | "+" | "-" | "*") operand)*
//! operand    = (NUMBER | NAME | "new" NAME | "copy" operand | "array" operand | "(" expression ")")
//!              ("." NAME | "[" expression "]" | "as" NAME)*
//! ```

use crate::Result;

pub struct Class<'s> {
    pub name: &'s str,
    pub parent: Option<&'s str>,
    /// Each with its width, if it is a bit-field.
    pub fields: Vec<(&'s str, Option<u8>)>,
}

pub enum Statement<'s> {
    Let(&'s str, Expression<'s>),
    Assign(Expression<'s>, Expression<'s>),
    Print(Expression<'s>),
    While(Expression<'s>, Vec<Statement<'s>>),
}

pub enum Expression<'s> {
    Number(i64),
    Variable(&'s str),
    New(&'s str),
    Copy(Box<Self>),
    Array(Box<Self>),
    Field(Box<Self>, &'s str),
    Element(Box<Self>, Box<Self>),
    Cast(Box<Self>, &'s str),
    Binary(&'s str, Box<Self>, Box<Self>),
}

/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 3] = [&["<"], &["+", "-"], &["*"]];

pub fn parse(source: &str) -> Result<(Vec<Class<'_>>, Vec<Statement<'_>>)> {
    let code = source.lines().filter_map(|line| line.split('#').next());
    let mut parser = Parser(code.flat_map(str::split_whitespace).flat_map(tokens).collect());
    parser.0.reverse();
    let (mut classes, mut statements) = (Vec::new(), Vec::new());
    while parser.eat("class") {
        classes.push(parser.class()?);
    }
    while !parser.0.is_empty() {
        statements.push(parser.statement()?);
    }
    Ok((classes, statements))
}

fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let word = rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len());
        let token;
        (token, rest) = rest.split_at(word.max(rest.chars().next()?.len_utf8()));
        Some(token)
    })
}

/// The tokens that are left, the next one last.
struct Parser<'s>(Vec<&'s str>);

impl<'s> Parser<'s> {
    fn next(&mut self) -> Result<&'s str> {
        Ok(self.0.pop().ok_or("the program ends too soon")?)
    }

    fn eat(&mut self, token: &str) -> bool {
        self.0.pop_if(|next| *next == token).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        let found = self.next()?;
        if found == token { Ok(()) } else { Err(format!("expected `{token}`, found `{found}`").into()) }
    }

    fn class(&mut self) -> Result<Class<'s>> {
        let (name, parent) = (self.next()?, self.eat(":").then(|| self.next()).transpose()?);
        let mut fields = Vec::new();
        self.expect("{")?;
        while !self.eat("}") {
            fields.push((self.next()?, if self.eat(":") { Some(self.next()?.parse()?) } else { None }));
            self.eat(",");
        }
        Ok(Class { name, parent, fields })
    }

    fn statement(&mut self) -> Result<Statement<'s>> {
        if self.eat("while") {
            let (condition, mut body) = (self.expression_before("{")?, Vec::new());
            while !self.eat("}") {
                body.push(self.statement()?);
            }
            Ok(Statement::While(condition, body))
        } else if self.eat("let") {
            let name = self.next()?;
            self.expect("=")?;
            Ok(Statement::Let(name, self.expression_before(";")?))
        } else if self.eat("print") {
            Ok(Statement::Print(self.expression_before(";")?))
        } else {
            Ok(Statement::Assign(self.expression_before("=")?, self.expression_before(";")?))
        }
    }

    fn expression_before(&mut self, end: &str) -> Result<Expression<'s>> {
        let expression = self.expression(0)?;
        self.expect(end).map(|()| expression)
    }

    fn expression(&mut self, level: usize) -> Result<Expression<'s>> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand() };
        let mut left = self.expression(level + 1)?;
        while let Some(operator) = self.0.pop_if(|next| operators.contains(next)) {
            left = Expression::Binary(operator, left.into(), self.expression(level + 1)?.into());
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expression<'s>> {
        let mut operand = match self.next()? {
            "new" => Expression::New(self.next()?),
            "copy" => Expression::Copy(self.operand()?.into()),
            "array" => Expression::Array(self.operand()?.into()),
            "(" => self.expression_before(")")?,
            word => word.parse().map_or(Expression::Variable(word), Expression::Number),
        };
        while let Some(suffix) = self.0.pop_if(|next| [".", "[", "as"].contains(next)) {
            operand = match suffix {
                "." => Expression::Field(operand.into(), self.next()?),
                "[" => Expression::Element(operand.into(), self.expression_before("]")?.into()),
                _ => Expression::Cast(operand.into(), self.next()?),
            };
        }
        Ok(operand)
    }
}
