//! Prices an attempt's usage, and holds a run to its limits on tokens and cost.

use super::agents::NamedAgent;
use crate::diagnostic::{Error, Finding, Result, code};
use crate::rules::agents::Price;
use crate::store::Usage;

/// No attempt starts once a limit is reached.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    /// Input and output together.
    pub max_tokens: Option<u64>,
    pub max_cost: Option<f64>,
}

/// Applies `price` to one attempt's `usage`, and marks what stays unknown.
pub(super) fn price_usage(usage: Usage, price: Option<Price>) -> Usage {
    let tokens = usage.input_tokens.zip(usage.output_tokens);
    let priced = price.zip(tokens).map(|(price, (input, output))| {
        let cached = usage.cached_input_tokens.unwrap_or(0).min(input);
        let input_cost = (input - cached) as f64 * price.input
            + cached as f64 * price.cached_input.unwrap_or(price.input);
        (input_cost + output as f64 * price.output) / 1e6
    });
    // Programs report a cost of 0 for a model whose price they do not know.
    let cost = priced.or(usage.cost.filter(|cost| *cost > 0.0));
    Usage {
        cost,
        attempts_without_tokens: tokens.is_none().into(),
        attempts_without_cost: cost.is_none().into(),
        ..usage
    }
}

impl Budget {
    pub(super) fn is_set(&self) -> bool {
        self.max_tokens.is_some() || self.max_cost.is_some()
    }

    pub(super) fn is_spent(&self, usage: &Usage) -> bool {
        self.max_tokens.is_some_and(|limit| usage.count_tokens().unwrap_or(0) >= limit)
            || self.max_cost.is_some_and(|limit| usage.cost.unwrap_or(0.0) >= limit)
    }

    /// Fails if the agent's configuration gives no way to measure the budget.
    pub(super) fn check_agent(&self, named: NamedAgent) -> Result<()> {
        let NamedAgent { name, agent } = named;
        let has_tokens =
            named.is_model() || agent.usage.as_ref().is_some_and(|usage| !usage.input.is_empty());
        let has_cost = (has_tokens && agent.price.is_some())
            || agent.usage.as_ref().is_some_and(|usage| !usage.cost.is_empty());
        self.report_unmeasured(name, has_tokens, has_cost)
            .map_or(Ok(()), |finding| Err(Error::Invalid(vec![finding])))
    }

    pub(super) fn report_unmeasured(
        &self,
        agent: &str,
        has_tokens: bool,
        has_cost: bool,
    ) -> Option<Finding> {
        let option = match (self.max_tokens, self.max_cost) {
            (Some(_), _) if !has_tokens => "--max-tokens",
            (_, Some(_)) if !has_cost => "--max-cost",
            _ => return None,
        };
        let (figure, remedy) = match has_tokens {
            true => (
                "cost",
                format!(
                    "add `price = {{ input = 3.0, output = 15.0 }}`, per million tokens, to `[agents.{agent}]`"
                ),
            ),
            false => (
                "token counts",
                format!(
                    "use `--max-tasks`, or give `[agents.{agent}]` a program or server that reports usage"
                ),
            ),
        };
        let message = format!(
            "`{option}` cannot be enforced, because the agent `{agent}` reports no {figure}"
        );
        Some(Finding::new(code::BAD_USAGE, message, remedy))
    }
}
