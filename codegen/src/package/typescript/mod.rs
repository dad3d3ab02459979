//! The front end for the TypeScript declarations of a Pulumi npm package.

mod interfaces;
mod syntax;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use self::interfaces::InterfaceIndex;
use self::syntax::{Declaration, Kind, Member, Omission, TypeExpression};
use super::{Package, concat_inputs_and_outputs, create_sorted_enum, expand_struct_field, join_id};
use crate::model::{Definition, Field, Flag, Type, Types};
use crate::{Diagnostic, Error, Result, files};

/// Bounds the resolution of aliases, which can form a cycle.
const MAX_ALIAS_STEPS: usize = 8;

struct File {
    path: PathBuf,
    role: Role,
    /// The file's directory, relative to the package root or, for an enum, to `types/enums`.
    module: Vec<String>,
    declarations: Vec<Declaration>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    InputTypes,
    OutputTypes,
    Enums,
    Resources,
}

/// Reads the npm package at `path`, which is a directory or a gzipped tar archive.
pub fn read_package(path: &Path) -> Result<Package> {
    let texts = files::read_tree(path, &[".d.ts", "package.json"])?;
    let paths: Vec<_> =
        texts.keys().filter(|path| path.extension().is_some_and(|extension| extension == "ts")).collect();
    let root = find_common_directory(&paths)
        .ok_or_else(|| Error::from_invalid_input(path, None, "the package has no .d.ts file"))?;
    let files = paths.iter().map(|path| File::parse(root, path, &texts[*path])).collect::<Result<Vec<_>>>()?;
    let mut package = Package { name: find_package_name(root, &texts), from_typescript: true, ..Package::default() };
    let mut scope = Scope::new(&files);

    // Input types are inserted last and take precedence, because only they specify which fields a user must set.
    for role in [Role::Enums, Role::OutputTypes, Role::InputTypes] {
        for (file, declaration) in list_declarations(&files, role) {
            scope.insert_type(&mut package.types, file, declaration);
        }
    }
    // Pulumi adds `utilities.d.ts`, with internal functions, to every package.
    let declarations = list_declarations(&files, Role::Resources);
    for (file, declaration) in declarations.filter(|(file, _)| !file.path.ends_with("utilities.d.ts")) {
        scope.insert_resource_or_function(&mut package, file, declaration);
    }
    package.unrepresented = scope.unrepresented;
    Ok(package)
}

/// Finds the package root. Declarations are at the top level of most packages, and in `package/` or `bin/` in others.
fn find_common_directory<'a>(paths: &[&'a PathBuf]) -> Option<&'a Path> {
    paths.first()?.ancestors().skip(1).find(|directory| paths.iter().all(|path| path.starts_with(directory)))
}

/// Returns the unscoped name in the nearest `package.json` at or above `directory`, or else the directory's name.
fn find_package_name(directory: &Path, texts: &BTreeMap<PathBuf, String>) -> String {
    #[derive(Deserialize)]
    struct Manifest {
        name: PathBuf,
    }
    let manifest = directory.ancestors().find_map(|ancestor| texts.get(&ancestor.join("package.json")));
    let name = match manifest.map(|text| serde_json::from_str::<Manifest>(text)) {
        Some(Ok(manifest)) => manifest.name,
        _ => directory.canonicalize().unwrap_or_else(|_| directory.to_owned()),
    };
    name.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn list_declarations(files: &[File], role: Role) -> impl Iterator<Item = (&File, &Declaration)> {
    files
        .iter()
        .filter(move |file| file.role == role)
        .flat_map(|file| file.declarations.iter().map(move |item| (file, item)))
}

/// Returns the name by which other files refer to `declaration`, such as `inputs.ec2.Filter`.
fn format_qualified_name(file: &File, declaration: &Declaration) -> String {
    match file.role {
        Role::InputTypes => format!("inputs.{}", file.format_id(declaration)),
        Role::OutputTypes => format!("outputs.{}", file.format_id(declaration)),
        Role::Enums => format!("enums.{}", file.format_id(declaration)),
        Role::Resources => declaration.name.clone(),
    }
}

/// Returns the values of a constant object, or `None` unless all are string literals.
fn collect_string_literals(members: &[Member]) -> Option<Vec<String>> {
    members
        .iter()
        .map(|member| if let TypeExpression::StringLiteral(text) = &member.ty { Some(text.clone()) } else { None })
        .collect()
}

fn has_only_type(members: &[Member], scalar: &str) -> bool {
    members.iter().all(|member| matches!(&member.ty, TypeExpression::Name(name) if name == scalar))
}

impl File {
    fn parse(root: &Path, path: &Path, text: &str) -> Result<Self> {
        let relative = path.strip_prefix(root).unwrap_or(path);
        let parts: Vec<_> = relative.iter().map(|part| part.to_string_lossy()).collect();
        let parts: Vec<&str> = parts.iter().map(AsRef::as_ref).collect();
        let (role, module) = match parts.as_slice() {
            ["types", "input.d.ts"] => (Role::InputTypes, &[][..]),
            ["types", "output.d.ts"] => (Role::OutputTypes, &[][..]),
            ["types", "enums", module @ .., _] => (Role::Enums, module),
            [module @ .., _] => (Role::Resources, module),
            [] => (Role::Resources, &[][..]),
        };
        let module = module.iter().map(|part| part.replace('.', "_")).collect();
        Ok(Self { path: path.to_owned(), role, module, declarations: syntax::parse_file(path, text)? })
    }

    fn format_id(&self, declaration: &Declaration) -> String {
        join_id(&[self.module.as_slice(), &declaration.namespace].concat(), &declaration.name)
    }

    /// Returns whether `function` is the variant `NAMEOutput` that Pulumi declares for each function `NAME`.
    fn is_output_variant(&self, function: &Declaration) -> bool {
        let Some(name) = function.name.strip_suffix("Output") else { return false };
        self.declarations.iter().any(|other| other.name == name && matches!(other.kind, Kind::Lookup { .. }))
    }

    fn create_omission_warning(&self, Omission { name, line, reason }: &Omission) -> Diagnostic {
        Diagnostic::new(&self.path, Some(*line), format!("`{name}` is omitted: {reason}"))
    }
}

/// The symbol table of a package.
struct Scope<'a> {
    named: BTreeMap<String, Type>,
    aliases: BTreeMap<&'a str, &'a TypeExpression>,
    interfaces: InterfaceIndex<'a>,
    unrepresented: Vec<Diagnostic>,
}

impl<'a> Scope<'a> {
    fn new(files: &'a [File]) -> Self {
        let mut named = BTreeMap::new();
        let mut aliases = BTreeMap::new();
        for file in files {
            for declaration in &file.declarations {
                let ty = match (&declaration.kind, file.role) {
                    (Kind::Interface(_), Role::InputTypes | Role::OutputTypes) => {
                        Type::Named(file.format_id(declaration))
                    }
                    (Kind::Constants(members), Role::Enums) if collect_string_literals(members).is_some() => {
                        Type::Named(file.format_id(declaration))
                    }
                    (Kind::Constants(members), Role::Enums) if has_only_type(members, "boolean") => Type::Bool,
                    (Kind::Constants(members), Role::Enums) if has_only_type(members, "number") => Type::Float,
                    (Kind::Alias(expression), Role::Resources) if !matches!(expression, TypeExpression::Other(_)) => {
                        aliases.insert(declaration.name.as_str(), expression);
                        continue;
                    }
                    _ => continue,
                };
                named.insert(format_qualified_name(file, declaration), ty);
            }
        }
        unify_args_types(&mut named);
        Self { named, aliases, interfaces: InterfaceIndex::new(files), unrepresented: Vec::new() }
    }

    fn insert_type(&mut self, types: &mut Types, file: &'a File, declaration: &Declaration) {
        let Some(Type::Named(id)) = self.named.get(&format_qualified_name(file, declaration)).cloned() else { return };
        let definition = match &declaration.kind {
            Kind::Interface(_) => {
                let fields = self.convert_interface(file, &declaration.namespace, &declaration.name);
                // The input and the output form of a type share one struct.
                let previous_fields = types.get(&id).map_or(&[][..], Definition::fields);
                concat_inputs_and_outputs(fields.unwrap_or_default(), previous_fields.to_vec())
            }
            Kind::Constants(members) if let Some(values) = collect_string_literals(members) => {
                create_sorted_enum(values)
            }
            _ => return,
        };
        types.insert(id, definition);
    }

    fn insert_resource_or_function(&mut self, package: &mut Package, file: &'a File, declaration: &Declaration) {
        let create_warning = |reason| {
            file.create_omission_warning(&Omission { name: declaration.name.clone(), line: declaration.line, reason })
        };
        let (section, parameters, outputs) = match &declaration.kind {
            Kind::Resource { outputs, parameters } => {
                let outputs = outputs.iter().map(|member| self.convert_member(file, member)).collect();
                (&mut package.resources, parameters, outputs)
            }
            Kind::Lookup { result, parameters } if !file.is_output_variant(declaration) => {
                (&mut package.lookups, parameters, self.expand_member(file, declaration, result, &package.types))
            }
            Kind::Unsupported(reason) => return self.unrepresented.push(create_warning(reason)),
            _ => return,
        };
        // The inputs are either the members of a single object parameter, or positional parameters.
        let is_resource = matches!(declaration.kind, Kind::Resource { .. });
        let inputs = match parameters.as_slice() {
            [only] if is_resource || only.name == "args" => self.expand_member(file, declaration, only, &package.types),
            _ => parameters.iter().map(|member| self.convert_member(file, member)).collect(),
        };
        let definition = concat_inputs_and_outputs(inputs, outputs);
        if *section.entry(file.format_id(declaration)).or_insert_with(|| definition.clone()) != definition {
            self.unrepresented.push(create_warning("a previous declaration has the same name"));
        }
    }

    /// Returns the fields of `member`, a parameter or the result of `owner`: those of its type if that is an object.
    fn expand_member(&mut self, file: &'a File, owner: &Declaration, member: &Member, types: &Types) -> Vec<Field> {
        match &member.ty {
            TypeExpression::Name(name) if name == "void" => Vec::new(),
            TypeExpression::Name(name) if let Some(fields) = self.convert_interface(file, &owner.namespace, name) => {
                fields
            }
            _ => expand_struct_field(self.convert_member(file, member), types),
        }
    }

    /// Returns the fields of the interface that `name` refers to inside `namespace`, if `file` declares it.
    fn convert_interface(&mut self, file: &'a File, namespace: &[String], name: &str) -> Option<Vec<Field>> {
        let parts = self.interfaces.find_local(file, namespace, name)?;
        let members = self.interfaces.collect_members(parts, &mut self.unrepresented);
        Some(members.into_iter().map(|(file, member)| self.convert_member(file, member)).collect())
    }

    fn convert_member(&mut self, file: &File, member: &Member) -> Field {
        let ty = self.resolve_type(&member.ty, 0).unwrap_or_else(|reason| {
            self.unrepresented.push(Diagnostic::from_untyped_field(&file.path, member.line, &member.name, &reason));
            Type::Any
        });
        let constant =
            if let TypeExpression::StringLiteral(text) = &member.ty { Some(text.as_str().into()) } else { None };
        let field = Field::new(&member.name, ty).with_flags([
            (Flag::Required, !member.optional),
            (Flag::Secret, member.secret),
            (Flag::Constant, constant.is_some()),
            (Flag::Deprecated, member.deprecated),
        ]);
        Field { default: constant, ..field }
    }

    fn resolve_type(&self, expression: &TypeExpression, alias_steps: usize) -> Result<Type, String> {
        match expression {
            TypeExpression::StringLiteral(_) => Ok(Type::String),
            TypeExpression::List(item) => self.resolve_type(item, alias_steps).map(Type::new_list),
            TypeExpression::Map(item) => self.resolve_type(item, alias_steps).map(Type::new_map),
            TypeExpression::Union(variants) => variants
                .iter()
                .map(|variant| self.resolve_type(variant, alias_steps))
                .collect::<Result<_, _>>()
                .map(Type::Union),
            TypeExpression::Other(source) => Err(format!("the type `{source}` has no Rust representation")),
            TypeExpression::Name(name) => {
                match (name.as_str(), self.named.get(name), self.aliases.get(name.as_str())) {
                    ("string", ..) => Ok(Type::String),
                    ("boolean", ..) => Ok(Type::Bool),
                    ("number", ..) => Ok(Type::Float),
                    ("any" | "unknown", ..) => Ok(Type::Any),
                    (_, Some(ty), _) => Ok(ty.clone()),
                    (_, None, Some(alias)) if alias_steps < MAX_ALIAS_STEPS => {
                        self.resolve_type(alias, alias_steps + 1)
                    }
                    _ => Err(format!("the type `{name}` is not defined in this package")),
                }
            }
        }
    }
}

/// Maps `FilterArgs` to the same type as `Filter`. Pulumi adds the suffix to the input form of a type: always in some
/// packages, and in others only if a plain `Filter` also exists.
fn unify_args_types(named: &mut BTreeMap<String, Type>) {
    let inputs: Vec<String> = named.keys().filter_map(|name| name.strip_prefix("inputs.")).map(str::to_owned).collect();
    let has_args_type = |id: &str| named.contains_key(&format!("inputs.{id}Args"));
    let always_has_suffix = inputs.iter().all(|id| id.ends_with("Args") || has_args_type(id));
    for id in &inputs {
        if let Some(plain) = id.strip_suffix("Args")
            && (always_has_suffix || named.contains_key(&format!("inputs.{plain}")))
        {
            named.insert(format!("inputs.{id}"), Type::Named(plain.to_owned()));
        }
    }
}
