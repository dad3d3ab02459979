//! Formats a plan as text and as JSON.

use std::collections::BTreeMap;
use std::fmt;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::{Deferred, Effect, Plan, Reason, Step};

impl fmt::Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut by_host = BTreeMap::<_, Vec<_>>::new();
        for step in self.steps() {
            by_host.entry(step.host()).or_default().push(step);
        }
        for (host, steps) in by_host {
            writeln!(out, "{}", host.unwrap_or("cluster"))?;
            for step in steps {
                writeln!(out, "  {} {}", step.effect().to_symbol(), step.action)?;
                step.reasons.iter().try_for_each(|reason| writeln!(out, "      {reason}"))?;
                let losses = step.impact().into_losses();
                losses.iter().try_for_each(|loss| writeln!(out, "      loss: {}", loss.description))?;
            }
        }
        self.unreachable.iter().try_for_each(|host| writeln!(out, "Unreachable: {}", host.error))?;
        for name in &self.unknown_nodes {
            writeln!(out, "Unknown node: {name} is in the cluster, and is not a host of the config")?;
        }
        self.deferred.iter().try_for_each(|deferred| writeln!(out, "Waits: {deferred}"))?;
        self.risks.iter().try_for_each(|risk| writeln!(out, "Needs consent: {risk}"))?;
        if self.is_empty() {
            return out.write_str("No changes.");
        }
        let counts = [Effect::Create, Effect::Start, Effect::Restart, Effect::Update, Effect::Remove]
            .map(|effect| format!("{} to {effect}", self.steps().filter(|step| step.effect() == effect).count()));
        write!(out, "{}.", counts.join(", "))
    }
}

impl Effect {
    fn to_symbol(self) -> char {
        match self {
            Self::Create | Self::Start => '+',
            Self::Restart => '!',
            Self::Update => '~',
            Self::Remove => '-',
            Self::Support => ' ',
        }
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.change)?;
        self.field.iter().try_for_each(|field| write!(out, "  ({field})"))
    }
}

impl fmt::Display for Deferred {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.host.iter().try_for_each(|host| write!(out, "{host}: "))?;
        write!(out, "{}, because {}", self.description, self.reason)
    }
}

impl Serialize for Plan {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut plan = serializer.serialize_struct("Plan", 7)?;
        plan.serialize_field("changes", &!self.is_empty())?;
        plan.serialize_field("steps", &self.steps().collect::<Vec<_>>())?;
        plan.serialize_field("deferred", &self.deferred)?;
        plan.serialize_field("risks", &self.risks)?;
        plan.serialize_field("unreachable", &self.unreachable)?;
        plan.serialize_field("unknown_nodes", &self.unknown_nodes)?;
        plan.serialize_field("warnings", &self.warnings)?;
        plan.end()
    }
}

impl Serialize for Step {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut step = serializer.serialize_struct("Step", 7)?;
        step.serialize_field("host", &self.host)?;
        step.serialize_field("effect", &self.effect())?;
        step.serialize_field("container", &self.container())?;
        step.serialize_field("description", &self.description())?;
        step.serialize_field("reasons", &self.reasons)?;
        let impact = self.impact();
        step.serialize_field("impact", impact.as_str())?;
        step.serialize_field("losses", &impact.into_losses())?;
        step.end()
    }
}
