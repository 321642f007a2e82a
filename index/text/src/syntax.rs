//! Reading a query text.
//!
//! ```text
//! group := chain ("OR"? chain)*
//! chain := item ("AND" item)*
//! item  := ("+" | "-" | "NOT")? (word | '"' words '"' ("~" slop)? | "(" group ")" | "*") ("^" boost)?
//! ```
//!
//! People type sentences, so a character is syntax only where a sentence would not have it. Anywhere
//! else it is left to the analyzer, as in `don't`, `f(x)`, `5" nails`, `a - b`, `-80` and `1) first`.

use crate::query::{Clause, Group, Phrase, Query, QueryError, Terms};

pub(crate) fn parse(
    text: &str,
    has_positions: bool,
    terms: &mut Terms,
) -> Result<Group, QueryError> {
    let mut parser = Parser { rest: text, is_at_start: true, depth: 0, has_positions, terms };
    let (group, has_positive) = parser.group()?;
    (has_positive || group.must_not.is_empty()).then_some(group).ok_or(QueryError::OnlyExclusions)
}

#[derive(Clone, Copy, PartialEq)]
enum Occur {
    Must,
    Should,
    MustNot,
}

/// There is no clause for stop words and punctuation.
type Item = (Occur, Option<Clause>);

struct Parser<'a> {
    rest: &'a str,
    /// No word, phrase or closing bracket comes directly before `rest`.
    is_at_start: bool,
    depth: usize,
    has_positions: bool,
    terms: &'a mut Terms,
}

impl<'a> Parser<'a> {
    /// Also returns whether it has anything but exclusions, if only a stop word.
    fn group(&mut self) -> Result<(Group, bool), QueryError> {
        let (mut group, mut has_positive, mut is_first) = (Group::default(), false, true);
        while !self.is_at_end() {
            if !std::mem::take(&mut is_first) {
                self.operator("OR")?;
            }
            let (occur, clause) = self.chain()?;
            has_positive |= occur != Occur::MustNot;
            add(&mut group, (occur, clause));
        }
        Ok((group, has_positive))
    }

    fn chain(&mut self) -> Result<Item, QueryError> {
        let mut items = vec![self.item()?];
        while self.operator("AND")? {
            items.push(self.item()?);
        }
        if items.len() == 1 {
            return Ok(items.remove(0));
        }
        let mut group = Group::default();
        for (occur, clause) in items {
            add(&mut group, (if occur == Occur::Should { Occur::Must } else { occur }, clause));
        }
        Ok(as_item(group))
    }

    fn item(&mut self) -> Result<Item, QueryError> {
        let sign = if self.operator("NOT")? { Some(Occur::MustNot) } else { self.sign() };
        let (occur, mut clause) = if self.is_at_start && self.take("(") {
            self.brackets()?
        } else if self.is_at_start && self.take("\"") {
            (Occur::Should, self.quoted()?)
        } else {
            (Occur::Should, self.word()?)
        };
        self.is_at_start = false;
        if let Some((clause, factor)) = clause.as_mut().zip(self.number('^')) {
            clause.boost(factor);
        }
        Ok(match (sign, occur) {
            (Some(Occur::MustNot), Occur::MustNot) => (Occur::Must, clause),
            (Some(sign), Occur::Should) => (sign, clause),
            _ => (occur, clause),
        })
    }

    fn brackets(&mut self) -> Result<Item, QueryError> {
        self.depth += 1;
        if self.depth > Query::MAX_DEPTH {
            return Err(QueryError::TooDeep);
        }
        let (group, _) = self.group()?;
        self.depth -= 1;
        self.take(")").then(|| as_item(group)).ok_or(QueryError::OpenBracket)
    }

    fn quoted(&mut self) -> Result<Option<Clause>, QueryError> {
        let (words, rest) = self.rest.split_once('"').ok_or(QueryError::OpenQuote)?;
        self.rest = rest;
        let (terms, slop) = (self.terms.read(words)?, self.number('~').unwrap_or(0.0) as u32);
        if terms.len() > 1 && !self.has_positions {
            return Err(QueryError::NoPositions);
        }
        Ok(phrase(terms, slop))
    }

    /// A word that the analyzer splits is a phrase or, without positions, needs all its parts.
    fn word(&mut self) -> Result<Option<Clause>, QueryError> {
        let mut word = self.peek_word();
        if let Some((before, _)) = word.rsplit_once('^').filter(|it| number(it.1) == Some(it.1)) {
            word = before;
        }
        // A boost with nothing before it is no boost.
        word = if word.is_empty() { self.peek_word() } else { word };
        self.rest = &self.rest[word.len()..];
        if word == "*" && self.is_at_start {
            return Ok(Some(Clause::All(1.0)));
        }
        let terms = self.terms.read(word)?;
        if self.has_positions {
            return Ok(phrase(terms, 0));
        }
        let mut group = Group::default();
        terms.iter().for_each(|it| add(&mut group, (Occur::Must, Some(Clause::term(it.0)))));
        Ok(as_item(group).1)
    }

    /// All up to white space, or to a bracket that closes a group.
    fn peek_word(&self) -> &'a str {
        let mut open = 0;
        let ends = |it: char| {
            open += i32::from(it == '(') - i32::from(it == ')');
            it.is_whitespace() || (open < 0 && self.depth > 0)
        };
        &self.rest[..self.rest.find(ends).unwrap_or(self.rest.len())]
    }

    /// Takes an operator, which must have something after it.
    fn operator(&mut self, name: &'static str) -> Result<bool, QueryError> {
        self.skip_space();
        let is_whole = |rest: &str| {
            rest.chars().next().is_none_or(|it| it.is_whitespace() || "(\"".contains(it))
        };
        if !self.is_at_start || !self.rest.strip_prefix(name).is_some_and(is_whole) {
            return Ok(false);
        }
        self.take(name);
        if self.is_at_end() { Err(QueryError::Dangling(name)) } else { Ok(true) }
    }

    fn sign(&mut self) -> Option<Occur> {
        let mut next = self.rest.chars().filter(|_| self.is_at_start);
        let occur = match next.next()? {
            '+' => Occur::Must,
            '-' => Occur::MustNot,
            _ => return None,
        };
        next.next().filter(|it| it.is_alphabetic() || "(\"".contains(*it))?;
        self.rest = &self.rest[1..];
        Some(occur)
    }

    /// Takes a mark and the number after it, if both are there.
    fn number(&mut self, mark: char) -> Option<f32> {
        let rest = self.rest.strip_prefix(mark)?;
        let digits = number(rest)?;
        self.rest = &rest[digits.len()..];
        digits.parse().ok()
    }

    fn is_at_end(&mut self) -> bool {
        self.skip_space();
        self.rest.is_empty() || (self.depth > 0 && self.rest.starts_with(')'))
    }

    fn skip_space(&mut self) {
        self.is_at_start |= self.rest.starts_with(char::is_whitespace);
        self.rest = self.rest.trim_start();
    }

    fn take(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).inspect(|rest| self.rest = rest).is_some()
    }
}

/// The decimal number that a text begins with.
fn number(text: &str) -> Option<&str> {
    let end = text.find(|it: char| !it.is_ascii_digit() && it != '.').unwrap_or(text.len());
    Some(&text[..end]).filter(|digits| digits.parse::<f32>().is_ok())
}

fn phrase(mut terms: Vec<(usize, u32)>, slop: u32) -> Option<Clause> {
    let first = terms.first()?.1;
    terms.iter_mut().for_each(|(_, position)| *position -= first);
    Some(Clause::Phrase(Phrase {
        slop: if terms.len() > 1 { slop } else { 0 },
        terms,
        weight: 1.0,
    }))
}

/// A clause that is repeated counts once.
fn add(group: &mut Group, (occur, clause): Item) {
    let clauses = match occur {
        Occur::Must => &mut group.must,
        Occur::Should => &mut group.should,
        Occur::MustNot => &mut group.must_not,
    };
    if let Some(clause) = clause.filter(|it| !clauses.contains(it)) {
        clauses.push(clause);
    }
}

/// A group of nothing but exclusions excludes those from the group around it.
fn as_item(mut group: Group) -> Item {
    match (group.scoring().count(), group.must_not.len()) {
        (0, 0) => (Occur::Should, None),
        (1, 0) => (Occur::Should, group.must.pop().or(group.should.pop())),
        (0, _) => (
            Occur::MustNot,
            Some(Clause::Group(Group { should: group.must_not, ..Group::default() })),
        ),
        _ => (Occur::Should, Some(Clause::Group(group))),
    }
}
