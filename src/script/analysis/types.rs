//! Infers enough types to find unknown properties and functions, invalid regexes, and uses of a
//! result that does not exist. A value that it cannot follow is `Unknown`, and passes.

use std::collections::HashMap;

use rhai::{ASTFlags, BinaryExpr, Expr, FnCallExpr, ImmutableString, Position, Stmt};

use super::discarded::find_discarded_results;
use super::frame::{Frame, Function, Unit, find_unstable_variables, parse_closure};
use super::members::PROBE_METHOD;
use super::operands::{check_comparison, check_predicate, check_regex, check_switch};
use super::signatures::{REGEX_FUNCTIONS, Type};
use crate::diagnostic::Finding;
use crate::script::hints;
use crate::script::{Runtime, Script};

/// Bounds the analysis of functions that recurse with ever deeper lists.
const MAX_CALL_DEPTH: usize = 24;

pub(crate) struct TypeChecker<'a> {
    runtime: &'a Runtime,
    /// Uses of a missing result, which could make a gate pass, and unknown members of an artifact.
    pub errors: Vec<Finding>,
    /// Mistakes that do not keep the rules from loading. A script fails or is wrong when it reaches one.
    pub mistakes: Vec<Finding>,
    /// The receiver of [`PROBE_METHOD`].
    pub(super) probed_type: Type,
    /// A function is checked once for each list of argument types.
    results: HashMap<(*const Function, Vec<Type>), Type>,
    depth: usize,
}

/// The value before a dot.
struct Receiver {
    value: Type,
    /// It is an artifact or a view of one, so its type is declared and not inferred.
    is_artifact: bool,
}

impl Runtime {
    /// Returns the errors of a script that is in no route. Its free variables have `variable_type`.
    pub(crate) fn validate_standalone(
        &self,
        script: &Script,
        variable_type: &Type,
    ) -> Vec<Finding> {
        let mut types = TypeChecker::new(self);
        types.check_script(script, |_| variable_type.clone());
        types.mistakes.retain(Finding::is_error);
        [self.validate_calls(script), types.errors, types.mistakes].concat()
    }
}

impl<'a> TypeChecker<'a> {
    pub(crate) fn new(runtime: &'a Runtime) -> Self {
        Self {
            runtime,
            errors: Vec::new(),
            mistakes: Vec::new(),
            probed_type: Type::Unknown,
            results: HashMap::new(),
            depth: 0,
        }
    }

    /// `get_type` gives the type of a free variable.
    pub(crate) fn check_script(&mut self, script: &Script, get_type: impl Fn(&str) -> Type) {
        let Ok(compiled) = self.runtime.compile(script) else { return };
        let variables =
            compiled.free_variables.iter().map(|(name, _)| (name.into(), get_type(name)));
        self.check_unit(
            Unit { compiled, text: &script.text, span: &script.span },
            variables.collect(),
        );
    }

    pub(crate) fn check_modules(&mut self) {
        for module in &self.runtime.sandbox().modules {
            self.check_unit(module.into(), Vec::new());
        }
    }

    fn check_unit(&mut self, unit: Unit, variables: Vec<(ImmutableString, Type)>) {
        let body = unit.compiled.ast.statements();
        let unstable = find_unstable_variables(body);
        let mut frame = Frame::new(unit, &unstable, variables);
        self.infer_block(&mut frame, body);
        for function in unit.compiled.ast.iter_fn_def() {
            // A closure receives the variables that it captures as parameters.
            let get_type = |name: &ImmutableString| {
                if unit.is_free_variable(name) { frame.get_variable(name) } else { Type::Unknown }
            };
            self.infer_function(
                unit,
                &function.name,
                &Vec::from_iter(function.params.iter().map(get_type)),
            );
        }
    }

    /// Returns `None` if `unit` does not define such a function.
    fn infer_function(
        &mut self,
        unit: Unit,
        name: &ImmutableString,
        arguments: &[Type],
    ) -> Option<Type> {
        let function = unit.compiled.find_function(name, arguments.len())?;
        // Another caller may pass other types, which the function may test for.
        let generalize = |argument: &Type| match argument {
            _ if name.contains('$') => argument.clone(),
            Type::Number | Type::Boolean => Type::Unknown,
            _ => argument.clone().into_uncertain(),
        };
        let arguments = Vec::from_iter(arguments.iter().map(generalize));
        let key = (std::ptr::from_ref(function), arguments.clone());
        if self.results.contains_key(&key) || self.depth == MAX_CALL_DEPTH {
            return Some(self.results.get(&key).cloned().unwrap_or_default());
        }
        self.results.insert(key.clone(), Type::Unknown);
        let variables = function.definition.params.iter().cloned().zip(arguments);
        let mut frame = Frame::new(unit, function.get_unstable_variables(), variables.collect());
        self.depth += 1;
        let result = match self.infer_block(&mut frame, function.get_body()) {
            _ if frame.has_return => Type::Unknown,
            Type::Nothing(..) if !name.contains('$') => Type::Nothing(name.clone(), Position::NONE),
            result if frame.has_empty_return => result.into_uncertain(),
            result => result,
        };
        self.depth -= 1;
        self.results.insert(key, result.clone());
        Some(result)
    }

    fn infer_block(&mut self, frame: &mut Frame, statements: &[Stmt]) -> Type {
        let (variable_count, mut result) = (frame.variables.len(), Type::Unknown);
        for statement in statements {
            result = self.infer_statement(frame, statement);
        }
        self.mistakes.extend(find_discarded_results(frame, statements));
        frame.variables.truncate(variable_count);
        result
    }

    fn infer_statement(&mut self, frame: &mut Frame, statement: &Stmt) -> Type {
        match statement {
            Stmt::Expr(expr) => return self.infer(frame, expr),
            Stmt::FnCall(call, position) => return self.infer_call(frame, call, None, *position),
            Stmt::Block(block) => return self.infer_block(frame, block.statements()),
            Stmt::Var(binding, ..) => {
                let value = self.infer_value(frame, &binding.1);
                frame.variables.push((binding.0.name.clone(), value));
                return Type::Nothing("let".into(), statement.position());
            }
            Stmt::Assignment(assignment) => {
                self.infer_value(frame, &assignment.1.rhs);
                return Type::Nothing("=".into(), statement.position());
            }
            Stmt::If(flow, _) | Stmt::While(flow, _) | Stmt::Do(flow, ..) => {
                self.infer_value(frame, &flow.expr);
                let body = self.infer_block(frame, flow.body.statements());
                let branch = self.infer_block(frame, flow.branch.statements());
                if matches!(statement, Stmt::If(..)) && !matches!(body, Type::Nothing(..)) {
                    if flow.branch.is_empty() {
                        return body.into_uncertain();
                    } else if body == branch {
                        return body;
                    }
                }
            }
            Stmt::For(binding, _) => {
                let (item, counter, flow) = &**binding;
                let (item_type, variable_count) =
                    (self.infer_value(frame, &flow.expr).get_item(), frame.variables.len());
                frame.variables.push((item.name.clone(), item_type));
                frame
                    .variables
                    .extend(counter.iter().map(|counter| (counter.name.clone(), Type::Unknown)));
                self.infer_block(frame, flow.body.statements());
                frame.variables.truncate(variable_count);
            }
            Stmt::Switch(switch, position) => {
                let value = self.infer_value(frame, &switch.0);
                self.mistakes.extend(check_switch(frame, &value, *position));
                for case in &switch.1.expressions {
                    self.infer_value(frame, &case.lhs);
                    self.infer(frame, &case.rhs);
                }
            }
            Stmt::Return(Some(value), ..) => {
                self.infer(frame, value);
                frame.has_return = true;
            }
            Stmt::Return(None, ..) => frame.has_empty_return = true,
            _ => {}
        }
        Type::Unknown
    }

    /// Like [`Self::infer`], where the result is used.
    fn infer_value(&mut self, frame: &mut Frame, expr: &Expr) -> Type {
        let value = self.infer(frame, expr);
        self.require_value(frame, value)
    }

    fn require_value(&mut self, frame: &Frame, value: Type) -> Type {
        let Type::Nothing(function, position) = value else { return value };
        let message = format!("`{function}` returns nothing, so its result cannot be used");
        self.errors.push(frame.create_diagnostic(
            position,
            message,
            hints::suggest_for_procedure(&function),
        ));
        Type::Unknown
    }

    fn infer(&mut self, frame: &mut Frame, expr: &Expr) -> Type {
        match expr {
            Expr::StringConstant(..) => Type::String,
            Expr::IntegerConstant(..) | Expr::FloatConstant(..) => Type::Number,
            Expr::BoolConstant(..) => Type::Boolean,
            Expr::Variable(variable, ..) if variable.2.is_empty() => {
                frame.get_variable(&variable.1)
            }
            Expr::FnCall(call, position) => self.infer_call(frame, call, None, *position),
            Expr::Stmt(block) => self.infer_block(frame, block.statements()),
            Expr::Dot(chain, flags, _) | Expr::Index(chain, flags, _) => {
                let receiver = self.infer(frame, &chain.lhs);
                let is_artifact = receiver == Type::Text
                    && matches!(&chain.lhs, Expr::Variable(variable, ..) if frame.unit.is_free_variable(&variable.1));
                let receiver = Receiver { value: receiver, is_artifact };
                self.infer_chain(frame, receiver, chain, matches!(expr, Expr::Index(..)), *flags)
            }
            Expr::InterpolatedString(parts, _) => {
                self.infer_values(frame, parts.iter());
                Type::String
            }
            Expr::Array(items, _) => {
                let types = self.infer_values(frame, items.iter());
                let common =
                    types.first().filter(|first| types.iter().all(|other| other == *first));
                Type::list_of(common.cloned().unwrap_or_default())
            }
            Expr::And(parts, _) | Expr::Or(parts, _) => {
                self.infer_values(frame, parts.iter());
                Type::Boolean
            }
            Expr::Coalesce(parts, _) => {
                self.infer_values(frame, parts.iter());
                Type::Unknown
            }
            Expr::Map(entries, _) => {
                self.infer_values(frame, entries.0.iter().map(|(_, value)| value));
                Type::Unknown
            }
            _ => Type::Unknown,
        }
    }

    fn infer_values<'e>(
        &mut self,
        frame: &mut Frame,
        exprs: impl Iterator<Item = &'e Expr>,
    ) -> Vec<Type> {
        exprs.map(|expr| self.infer_value(frame, expr)).collect()
    }

    /// Rhai nests a chain to the right: `a.b[0]` is `a . (b [ 0 ])`.
    fn infer_chain(
        &mut self,
        frame: &mut Frame,
        mut receiver: Receiver,
        chain: &BinaryExpr,
        is_index: bool,
        flags: ASTFlags,
    ) -> Type {
        let (step, rest) = match &chain.rhs {
            next @ (Expr::Dot(inner, inner_flags, _) | Expr::Index(inner, inner_flags, _))
                if !flags.contains(ASTFlags::BREAK) =>
            {
                (&inner.lhs, Some((inner, matches!(next, Expr::Index(..)), *inner_flags)))
            }
            last => (last, None),
        };
        receiver.value = self.require_value(frame, receiver.value).strip_uncertainty().clone();
        let value = match step {
            Expr::StringConstant(key, position) if receiver.is_artifact => {
                self.check_property(frame, &receiver, key, *position);
                Type::Unknown
            }
            _ if is_index => {
                self.infer_value(frame, step);
                receiver.value.get_item()
            }
            Expr::Property(property, position) => {
                self.check_property(frame, &receiver, &property.2, *position);
                receiver.value.get_property(&property.2)
            }
            Expr::MethodCall(call, position) => {
                self.infer_call(frame, call, Some(&receiver), *position)
            }
            _ => Type::Unknown,
        };
        let result = match rest {
            Some((chain, is_index, flags)) => {
                let is_artifact = receiver.is_artifact
                    && value == Type::Text
                    && matches!(step, Expr::Property(..));
                self.infer_chain(frame, Receiver { value, is_artifact }, chain, is_index, flags)
            }
            None => value,
        };
        // `?.` and `?[` return `()` for a receiver that is `()`.
        if flags.contains(ASTFlags::NEGATED) { result.into_uncertain() } else { result }
    }

    fn report_unknown_member(&mut self, is_artifact: bool, finding: Finding) {
        if is_artifact { &mut self.errors } else { &mut self.mistakes }.push(finding);
    }

    fn check_property(
        &mut self,
        frame: &Frame,
        receiver: &Receiver,
        name: &str,
        position: Position,
    ) {
        if let Some((message, fix)) = self.runtime.check_property(&receiver.value, name) {
            self.report_unknown_member(
                receiver.is_artifact,
                frame.create_diagnostic(position, message, fix),
            );
        }
    }

    fn infer_call(
        &mut self,
        frame: &mut Frame,
        call: &FnCallExpr,
        receiver: Option<&Receiver>,
        position: Position,
    ) -> Type {
        let (name, is_method) = (call.name.clone(), receiver.is_some());
        let mut arguments = Vec::from_iter(receiver.map(|receiver| receiver.value.clone()));
        arguments.extend(self.infer_values(frame, call.args.iter()));
        if !call.namespace.is_empty() {
            let mut modules = self.runtime.sandbox().modules.iter();
            return modules
                .find(|module| module.name == call.namespace.root())
                .and_then(|module| self.infer_function(module.into(), &name, &arguments))
                .map_or(Type::Unknown, |result| result.with_call_position(position));
        }
        // A script's method gets its receiver as `this`.
        if let Some(result) =
            self.infer_function(frame.unit, &name, &arguments[usize::from(is_method)..])
        {
            return result.with_call_position(position);
        }
        self.mistakes.extend(check_comparison(frame, call, &arguments, position));
        let first = arguments.first().map(Type::strip_uncertainty).cloned().unwrap_or_default();
        if name == PROBE_METHOD && self.probed_type == Type::Unknown && first.identify().is_some() {
            self.probed_type = first.clone();
        }
        if let Some(Expr::StringConstant(pattern, position)) =
            call.args.get(usize::from(!is_method))
            && REGEX_FUNCTIONS.contains(&name.as_str())
        {
            self.mistakes.extend(check_regex(frame, pattern, *position));
        }
        if call.op_token.is_none()
            && let Some((message, fix)) = self.runtime.check_function(&first, &name, is_method)
        {
            let is_artifact = receiver.is_some_and(|receiver| receiver.is_artifact);
            self.report_unknown_member(
                is_artifact,
                frame.create_diagnostic(position, message, fix),
            );
        }
        match self.infer_callback(frame, call, &first) {
            Some(result) if !["for_each", "curry", "call"].contains(&name.as_str()) => {
                let item = self.require_value(frame, result);
                self.mistakes.extend(check_predicate(frame, &name, &item, position));
                if name == "map" { Type::list_of(item) } else { first.get_result(&name, position) }
            }
            _ => first.get_result(&name, position),
        }
    }

    /// Returns the result of the closure that `call` applies to each item of `list`.
    fn infer_callback(
        &mut self,
        frame: &mut Frame,
        call: &FnCallExpr,
        list: &Type,
    ) -> Option<Type> {
        let (name, captured) = call.args.iter().find_map(parse_closure)?;
        let parameter_count =
            frame.unit.compiled.functions.get(&name)?.first()?.definition.params.len();
        let mut arguments = self.infer_values(frame, captured.iter());
        // The first parameter of a reduction is the accumulator, and that of `for_each` the index.
        let takes_item = !call.name.starts_with("reduce") && call.name != "for_each";
        arguments.push(if takes_item { list.get_item() } else { Type::Unknown });
        arguments.resize(parameter_count, Type::Unknown);
        self.infer_function(frame.unit, &name, &arguments)
    }
}
