//! Parses one `.d.ts` file into the kinds of declaration that a Pulumi package uses.

use std::path::Path;

use tree_sitter::{Node, Parser};

use crate::package::{MAX_DEPTH, RESULT_KEY};
use crate::{Error, Result};

#[derive(Debug)]
pub struct Declaration {
    /// The enclosing namespaces.
    pub namespace: Vec<String>,
    pub name: String,
    pub line: usize,
    pub kind: Kind,
}

#[derive(Debug)]
pub enum Kind {
    Interface(Interface),
    Resource {
        outputs: Vec<Member>,
        parameters: Vec<Member>,
    },
    /// An asynchronous function, or a method of a resource under the name `Resource_method`.
    Lookup {
        parameters: Vec<Member>,
        result: Member,
    },
    /// A constant object, which is how Pulumi declares an enum.
    Constants(Vec<Member>),
    Alias(TypeExpression),
    /// A function, method or class that is not one of Pulumi's, with the reason.
    Unsupported(&'static str),
}

#[derive(Debug)]
pub struct Interface {
    /// The types after `extends`, each named by its source text.
    pub bases: Vec<Member>,
    pub members: Vec<Member>,
    pub omissions: Vec<Omission>,
}

/// A declaration or member that is not generated.
#[derive(Debug)]
pub struct Omission {
    pub name: String,
    pub line: usize,
    pub reason: &'static str,
}

#[derive(Debug)]
pub struct Member {
    pub name: String,
    pub line: usize,
    pub optional: bool,
    pub deprecated: bool,
    pub secret: bool,
    pub ty: TypeExpression,
}

impl Member {
    fn new(name: &str, node: Node, ty: TypeExpression) -> Self {
        Self { name: name.to_owned(), line: get_line(node), optional: false, deprecated: false, secret: false, ty }
    }
}

/// A type expression, without `pulumi.Input`, `pulumi.Output` and `undefined`.
#[derive(Debug)]
pub enum TypeExpression {
    /// `string`, `any`, or a dotted name.
    Name(String),
    StringLiteral(String),
    List(Box<TypeExpression>),
    Map(Box<TypeExpression>),
    Union(Vec<TypeExpression>),
    Other(String),
}

pub fn parse_file(path: &Path, text: &str) -> Result<Vec<Declaration>> {
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into())
        .map_err(|error| Error::from_invalid_input(path, None, error))?;
    let tree =
        parser.parse(text, None).ok_or_else(|| Error::from_invalid_input(path, None, "the file cannot be parsed"))?;
    if tree.root_node().has_error() {
        let error_nodes =
            std::iter::successors(Some(tree.root_node()), |node| list_children(*node).find(Node::has_error));
        return Err(Error::from_invalid_input(path, error_nodes.last().map(get_line), "invalid TypeScript syntax"));
    }
    let mut file = File { text, declarations: Vec::new() };
    match file.collect_declarations(tree.root_node(), &[]) {
        Ok(()) => Ok(file.declarations),
        Err(DepthLimitExceeded(line)) => Err(Error::from_invalid_input(
            path,
            Some(line),
            format!("the nesting depth exceeds the limit of {MAX_DEPTH}"),
        )),
    }
}

struct DepthLimitExceeded(usize);

struct File<'a> {
    text: &'a str,
    declarations: Vec<Declaration>,
}

fn get_line(node: Node) -> usize {
    node.start_position().row + 1
}

fn list_children(node: Node) -> impl Iterator<Item = Node> {
    node.children(&mut node.walk()).collect::<Vec<_>>().into_iter()
}

fn list_named_children(node: Node) -> impl Iterator<Item = Node> {
    list_children(node).filter(|child| child.is_named() && child.kind() != "comment")
}

fn is_property(member: Node) -> bool {
    matches!(member.kind(), "property_signature" | "public_field_definition")
}

impl<'a> File<'a> {
    fn get_source(&self, node: Node) -> &'a str {
        &self.text[node.byte_range()]
    }

    fn format_on_one_line(&self, node: Node) -> String {
        self.get_source(node).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn get_field_source(&self, node: Node, field: &str) -> &'a str {
        node.child_by_field_name(field).map_or("", |child| self.get_source(child))
    }

    /// Returns the value of a string literal, or the source text of an identifier.
    fn unquote_literal(&self, node: Node) -> String {
        let source = self.get_source(node);
        match node.kind() {
            "string" => serde_json::from_str(source).unwrap_or_else(|_| source[1..source.len() - 1].to_owned()),
            _ => source.to_owned(),
        }
    }

    fn collect_declarations(&mut self, node: Node, namespace: &[String]) -> Result<(), DepthLimitExceeded> {
        if namespace.len() > MAX_DEPTH {
            return Err(DepthLimitExceeded(get_line(node)));
        }
        let name = self.get_field_source(node, "name");
        let body = node.child_by_field_name("body");
        let kind = match node.kind() {
            "program" | "export_statement" | "ambient_declaration" | "expression_statement" | "lexical_declaration" => {
                return list_named_children(node).try_for_each(|child| self.collect_declarations(child, namespace));
            }
            "internal_module" | "module" => {
                let inner: Vec<_> = namespace.iter().cloned().chain(name.split('.').map(str::to_owned)).collect();
                return body
                    .into_iter()
                    .flat_map(list_named_children)
                    .try_for_each(|child| self.collect_declarations(child, &inner));
            }
            "interface_declaration" => Kind::Interface(self.parse_interface(node)?),
            "class_declaration" if self.is_resource(node) => self.parse_resource(node, namespace)?,
            "class_declaration" | "abstract_class_declaration" => {
                Kind::Unsupported("it is not a concrete class that directly extends a resource class of `pulumi`")
            }
            "function_signature" => self.parse_function(node, false)?,
            "variable_declarator" => {
                Kind::Constants(self.parse_members(find_type_annotation(node).filter(|ty| ty.kind() == "object_type"))?)
            }
            "type_alias_declaration" => Kind::Alias(self.parse_type(node.child_by_field_name("value"), 0)?),
            _ => return Ok(()),
        };
        self.declarations.push(Declaration {
            namespace: namespace.to_vec(),
            name: name.to_owned(),
            line: get_line(node),
            kind,
        });
        Ok(())
    }

    fn parse_interface(&self, node: Node) -> Result<Interface, DepthLimitExceeded> {
        let clause = list_named_children(node).find(|child| child.kind() == "extends_type_clause");
        let parse_base = |base| Ok(Member::new(&self.format_on_one_line(base), base, self.parse_type(Some(base), 0)?));
        let bases = clause.into_iter().flat_map(list_named_children).map(parse_base).collect::<Result<_, _>>()?;
        let body = node.child_by_field_name("body");
        let other_members = body.into_iter().flat_map(list_named_children).filter(|member| !is_property(*member));
        let omissions = other_members.map(|member| {
            let name = member.child_by_field_name("name").filter(|_| member.kind() == "method_signature");
            let name = self.format_on_one_line(name.unwrap_or(member));
            Omission { name, line: get_line(member), reason: "it is not a property" }
        });
        Ok(Interface { bases, members: self.parse_members(body)?, omissions: omissions.collect() })
    }

    /// Parses a resource class, and adds a declaration for each of its methods.
    fn parse_resource(&mut self, class: Node, namespace: &[String]) -> Result<Kind, DepthLimitExceeded> {
        let body = class.child_by_field_name("body");
        let mut parameters = Vec::new();
        let members = body.into_iter().flat_map(list_named_children);
        for method in members.filter(|member| !is_property(*member)) {
            match self.get_field_source(method, "name") {
                _ if !self.is_public_instance_member(method) => {}
                "constructor" => parameters = self.parse_parameters(method, &["name", "opts"])?,
                method_name => self.declarations.push(Declaration {
                    namespace: namespace.to_vec(),
                    name: format!("{}_{method_name}", self.get_field_source(class, "name")),
                    line: get_line(method),
                    kind: self.parse_function(method, true)?,
                }),
            }
        }
        Ok(Kind::Resource { outputs: self.parse_members(body)?, parameters })
    }

    fn is_public_instance_member(&self, member: Node) -> bool {
        !list_children(member).any(|child| match child.kind() {
            "accessibility_modifier" => self.get_source(child) != "public",
            kind => matches!(kind, "static" | "private_property_identifier"),
        })
    }

    fn is_resource(&self, class: Node) -> bool {
        let heritage = list_named_children(class)
            .find(|child| child.kind() == "class_heritage")
            .map_or("", |node| self.get_source(node));
        ["CustomResource", "ProviderResource", "ComponentResource"]
            .iter()
            .any(|base| heritage.contains(&format!("pulumi.{base}")))
    }

    fn parse_function(&self, function: Node, is_method: bool) -> Result<Kind, DepthLimitExceeded> {
        let return_type = function.child_by_field_name("return_type").and_then(|node| list_named_children(node).next());
        let result_type = match return_type {
            Some(node) if matches!(self.get_field_source(node, "name"), "Promise" | "pulumi.Output") => {
                find_last_type_argument(node)
            }
            // Pulumi declares a method without outputs in this way.
            Some(node) if is_method && self.get_source(node) == "void" => Some(node),
            _ => return Ok(Kind::Unsupported("it returns neither a `Promise` nor a `pulumi.Output`")),
        };
        Ok(Kind::Lookup {
            parameters: self.parse_parameters(function, &["opts"])?,
            result: Member::new(RESULT_KEY, function, self.parse_type(result_type, 0)?),
        })
    }

    fn parse_parameters(&self, function: Node, excluded_names: &[&str]) -> Result<Vec<Member>, DepthLimitExceeded> {
        let nodes = function.child_by_field_name("parameters").into_iter().flat_map(list_named_children);
        nodes
            .map(|node| (node, self.get_field_source(node, "pattern")))
            .filter(|(_, name)| !excluded_names.contains(name))
            .map(|(node, name)| {
                let member = Member::new(name, node, self.parse_type(find_type_annotation(node), 0)?);
                Ok(Member { optional: node.kind() == "optional_parameter", ..member })
            })
            .collect()
    }

    fn parse_members(&self, body: Option<Node>) -> Result<Vec<Member>, DepthLimitExceeded> {
        let mut members = Vec::new();
        let mut comment = "";
        for node in body.into_iter().flat_map(list_children).filter(Node::is_named) {
            if node.kind() == "comment" {
                comment = self.get_source(node);
                continue;
            }
            let tags = std::mem::take(&mut comment);
            let has_token = |token| list_children(node).any(|child| child.kind() == token);
            if let Some(name) = node.child_by_field_name("name")
                && is_property(node)
                && self.is_public_instance_member(node)
            {
                members.push(Member {
                    name: self.unquote_literal(name),
                    line: get_line(node),
                    optional: has_token("?"),
                    deprecated: tags.contains("* @deprecated"),
                    secret: tags.contains("* @secret"),
                    ty: self.parse_type(find_type_annotation(node), 0)?,
                });
            }
        }
        Ok(members)
    }

    fn parse_type(&self, node: Option<Node>, depth: usize) -> Result<TypeExpression, DepthLimitExceeded> {
        let Some(node) = node else { return Ok(TypeExpression::Name("any".to_owned())) };
        if depth > MAX_DEPTH {
            return Err(DepthLimitExceeded(get_line(node)));
        }
        let inner = |node| self.parse_type(node, depth + 1);
        let other = || TypeExpression::Other(self.format_on_one_line(node));
        let first = list_named_children(node).next();
        Ok(match node.kind() {
            "predefined_type" | "type_identifier" | "nested_type_identifier" => {
                TypeExpression::Name(self.get_source(node).to_owned())
            }
            "parenthesized_type" | "readonly_type" => inner(first)?,
            "array_type" => TypeExpression::List(Box::new(inner(first)?)),
            "literal_type" => match first.map(|literal| (literal, literal.kind())) {
                Some((literal, "string")) => TypeExpression::StringLiteral(self.unquote_literal(literal)),
                Some((_, "true" | "false")) => TypeExpression::Name("boolean".to_owned()),
                Some((_, "number" | "unary_expression")) => TypeExpression::Name("number".to_owned()),
                _ => other(),
            },
            "union_type" => {
                let mut variants = flatten_union(node);
                variants.retain(|variant| !matches!(self.get_source(*variant), "undefined" | "null"));
                match variants.as_slice() {
                    [only] => inner(Some(*only))?,
                    _ => TypeExpression::Union(variants.into_iter().map(Some).map(inner).collect::<Result<_, _>>()?),
                }
            }
            "object_type" => match first {
                Some(index) if index.kind() == "index_signature" && list_named_children(node).count() == 1 => {
                    TypeExpression::Map(Box::new(inner(find_type_annotation(index))?))
                }
                _ => other(),
            },
            "generic_type" => {
                let last_argument = find_last_type_argument(node);
                match self.get_field_source(node, "name") {
                    "pulumi.Input" | "pulumi.Output" => inner(last_argument)?,
                    "Array" | "ReadonlyArray" => TypeExpression::List(Box::new(inner(last_argument)?)),
                    "Record" => TypeExpression::Map(Box::new(inner(last_argument)?)),
                    _ => other(),
                }
            }
            _ => other(),
        })
    }
}

/// Returns the type in the annotation of `node`.
fn find_type_annotation(node: Node) -> Option<Node> {
    list_named_children(node.child_by_field_name("type")?).next()
}

fn find_last_type_argument(generic_type: Node) -> Option<Node> {
    list_named_children(generic_type.child_by_field_name("type_arguments")?).last()
}

/// Flattens a union without recursion: the parser nests one level per variant, and a union can have thousands.
fn flatten_union(union: Node) -> Vec<Node> {
    let mut variants = Vec::new();
    let mut pending = vec![union];
    while let Some(node) = pending.pop() {
        match node.kind() {
            "union_type" => pending.extend(list_named_children(node)),
            _ => variants.push(node),
        }
    }
    variants
}
