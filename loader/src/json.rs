//! JSON values, and paths into them.
//!
//! `jsonc-parser` reads them because `serde_json` refuses the `NaN` that Python writes.

use itertools::Itertools;
pub(crate) use jsonc_parser::ast::Value as Node;
pub(crate) use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind::{UnterminatedArray, UnterminatedObject};
use jsonc_parser::tokens::Token;
use jsonc_parser::{ParseOptions, Scanner, parse_to_ast};

use crate::row_error::RowError;

/// One value. Numbers keep their digits. Comments, last commas and single quotes are accepted.
pub(crate) fn parse(text: &str) -> Result<Node<'_>, RowError> {
    let options = ParseOptions {
        allow_missing_commas: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_extended_string_escapes: false,
        ..ParseOptions::default()
    };
    let cause = match parse_to_ast(text, &Default::default(), &options).map(|ast| ast.value) {
        Ok(Some(node)) => return Ok(node),
        Ok(None) => "it is empty".to_owned(),
        Err(error) if matches!(error.kind(), UnterminatedArray | UnterminatedObject) => {
            "it is cut off".to_owned()
        }
        Err(error) => error.kind().to_string().to_lowercase(),
    };
    Err(RowError::NotJson(cause))
}

/// A value that was parsed from `text`, as standard JSON without spaces.
pub(crate) fn compact(node: &Node<'_>, text: &str) -> String {
    let string = |written: &str, value: &str| match written.starts_with('"') {
        true => written.to_owned(),
        false => serde_json::Value::from(value).to_string(),
    };
    match node {
        Node::StringLit(literal) => string(node.text(text), &literal.value),
        Node::Array(array) => {
            format!("[{}]", array.elements.iter().map(|item| compact(item, text)).join(","))
        }
        Node::Object(object) => {
            let members = object.properties.iter().map(|member| {
                let name = string(member.name.text(text), member.name.as_str());
                format!("{name}:{}", compact(&member.value, text))
            });
            format!("{{{}}}", Vec::from_iter(members).join(","))
        }
        _ if node.text(text).ends_with("NaN") => "null".to_owned(),
        _ => node.text(text).replace("Infinity", "1e999"),
    }
}

/// An object's members by name, or an array's items by their position from 0.
pub(crate) fn children<'a>(node: &'a Node<'a>) -> Vec<(String, &'a Node<'a>)> {
    match node {
        Node::Object(object) => {
            object.properties.iter().map(|each| (each.name.as_str().into(), &each.value)).collect()
        }
        Node::Array(array) => (0_usize..).map(|at| at.to_string()).zip(&array.elements).collect(),
        _ => Vec::new(),
    }
}

/// The value at a path such as `data.0.embedding`. A name may itself hold dots.
pub(crate) fn at<'a>(node: &'a Node<'a>, path: &str) -> Option<&'a Node<'a>> {
    children(node).into_iter().find_map(|(name, child)| match path.strip_prefix(&name)? {
        "" => Some(child),
        rest => at(child, rest.strip_prefix('.')?),
    })
}

/// A list, a set or a map as JSON, Python or cqlsh prints it, as standard JSON.
pub(crate) fn from_collection(text: &str) -> Option<String> {
    let text = Some(text).filter(|text| text.starts_with(['[', '{']))?;
    // The scanner must take Python's `\xa0`, and would then drop the backslash of `C:\data`.
    let is_escape = |rest: &str| rest.starts_with(|letter| "\"'/bfnrtux".contains(letter));
    if !text.split("\\\\").all(|part| part.split('\\').skip(1).all(is_escape)) {
        return None;
    }
    let (mut scanner, mut tokens, mut end) = (Scanner::new(text, &Default::default()), vec![], 0);
    while let Some(token) = scanner.scan().ok()? {
        match (tokens.last_mut(), token) {
            // CQL doubles a quote inside a string, which looks like two strings that touch.
            (Some(Token::String(left)), Token::String(right)) if scanner.token_start() == end => {
                *left = format!("{left}'{right}").into();
            }
            (_, token) => tokens.push(token),
        }
        end = scanner.token_end();
    }
    let is_set = tokens.len() > 2 && !tokens.contains(&Token::Colon);
    let spelled = tokens.iter().map(|token| match token {
        Token::OpenBrace if is_set => "[".to_owned(),
        Token::CloseBrace if is_set => "]".to_owned(),
        Token::String(string) => serde_json::Value::from(&**string).to_string(),
        other => other.as_str().to_owned(),
    });
    let json = Vec::from_iter(spelled).join(" ");
    Some(compact(&parse(&json).ok()?, &json))
}
