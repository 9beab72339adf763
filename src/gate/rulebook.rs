//! The configured gates, with all that can be worked out once.

use std::{collections::HashMap, sync::Arc, time::Duration};

use super::{blocks::Privileged, hold::Hold, rate_limit_fields, reason::Tally, ticket};
use crate::{
    attempt::{Match, Target},
    config::{ApiGate, Budget, Config, LoginGate, StoreSettings, WhenSpent},
    metrics::Metrics,
    store::{ApiPolicy, Policy, Reservation},
};

/// In shadow mode even a manual lock ends, so that nothing stays in the store for good.
const SHADOW_MANUAL_LOCK: Duration = Duration::from_secs(24 * 3600);

pub struct Rulebook {
    pub config: Arc<Config>,
    pub logins: Vec<Arc<Login>>,
    pub apis: Vec<Arc<Api>>,
    by_name: HashMap<String, Gate>,
}

#[derive(Clone)]
pub enum Gate {
    Login(Arc<Login>),
    Api(Arc<Api>),
}

pub struct Common {
    pub name: String,
    /// What its keys start with. Shadow mode has its own, which enforcement never reads.
    pub namespace: String,
    pub shadow: bool,
    pub window: Duration,
    pub address_limit: u32,
    pub tally: Tally,
}

pub struct Login {
    pub common: Common,
    pub gate: Arc<LoginGate>,
    pub hold: Arc<Hold>,
    /// For the store, the fallback and a spare budget; each with and without the address limit.
    policies: [[Policy; 2]; 3],
}

pub struct Api {
    pub common: Common,
    pub gate: Arc<ApiGate>,
    /// Its `RateLimit-Policy` field.
    pub advertised: String,
    local_limit: u32,
}

impl Rulebook {
    pub fn new(config: Config, metrics: &Arc<Metrics>, previous: Option<&Self>) -> Self {
        let login = |gate: &Arc<LoginGate>| {
            let hold = previous
                .and_then(|rules| rules.login(&gate.name))
                .map(|old| old.hold.clone());
            Arc::new(Login::new(
                gate.clone(),
                &config.store,
                metrics,
                hold.unwrap_or_default(),
            ))
        };
        let api = |gate: &Arc<ApiGate>| Arc::new(Api::new(gate.clone(), &config.store, metrics));
        let logins: Vec<_> = config.logins.iter().map(login).collect();
        let apis: Vec<_> = config.apis.iter().map(api).collect();
        let gates = logins
            .iter()
            .cloned()
            .map(Gate::Login)
            .chain(apis.iter().cloned().map(Gate::Api));
        let by_name = gates
            .map(|gate| (gate.common().name.clone(), gate))
            .collect();
        Self {
            config: Arc::new(config),
            logins,
            apis,
            by_name,
        }
    }

    pub fn gate(&self, name: &str) -> Option<&Gate> {
        self.by_name.get(name)
    }

    pub fn login(&self, name: &str) -> Option<&Arc<Login>> {
        match self.gate(name)? {
            Gate::Login(login) => Some(login),
            Gate::Api(_) => None,
        }
    }

    pub fn api(&self, name: &str) -> Option<&Arc<Api>> {
        match self.gate(name)? {
            Gate::Api(api) => Some(api),
            Gate::Login(_) => None,
        }
    }

    /// The login gates that match, in the order in which they may claim the request. A near miss
    /// of one path outranks a whole tree, or a decoy credential for the tree would get it past.
    /// Shadow gates come last, since what they claim passes.
    pub fn logins_for(&self, target: &Target) -> Vec<(&Arc<Login>, Match)> {
        let matching = self.logins.iter();
        let mut found: Vec<_> = matching
            .filter_map(|login| Some((login, login.gate.route.matches(target)?)))
            .collect();
        found.sort_by_key(|(login, matched)| {
            (
                login.gate.shadow,
                login.gate.route.is_tree(),
                !matched.exact,
            )
        });
        found
    }

    /// The first exact match, or else the first near miss.
    pub fn api_for(&self, target: &Target) -> Option<(&Arc<Api>, Match)> {
        let mut matching =
            (self.apis.iter()).filter_map(|api| Some((api, api.gate.prefix.matches(target)?)));
        let first = matching.next()?;
        if first.1.exact {
            return Some(first);
        }
        matching.find(|(_, matched)| matched.exact).or(Some(first))
    }
}

impl Gate {
    pub fn common(&self) -> &Common {
        match self {
            Self::Login(login) => &login.common,
            Self::Api(api) => &api.common,
        }
    }
}

fn namespace(budget: &str, shadow: bool) -> String {
    format!("{budget}{}", if shadow { ".shadow" } else { "" })
}

impl Login {
    fn new(
        gate: Arc<LoginGate>,
        store: &StoreSettings,
        metrics: &Arc<Metrics>,
        hold: Arc<Hold>,
    ) -> Self {
        let mut budget = gate.budget.clone();
        for rung in budget.locks.iter_mut().filter(|_| gate.shadow) {
            rung.duration.get_or_insert(SHADOW_MANUAL_LOCK);
        }
        // A lock in one replica's memory could be neither listed nor lifted.
        let local = Budget {
            account_limit: budget.account_limit.min(store.local_account_limit),
            address_limit: budget.address_limit.min(store.local_address_limit),
            locks: Vec::new(),
            ..budget.clone()
        };
        // Nor could one on a spare budget, which no name leads to.
        let spare = Budget {
            locks: Vec::new(),
            ..budget.clone()
        };
        let common = Common {
            name: gate.name.clone(),
            namespace: namespace(&budget.name, gate.shadow),
            shadow: gate.shadow,
            window: budget.window,
            address_limit: budget.address_limit,
            tally: Tally::new(metrics, &gate.name, gate.shadow),
        };
        let policies = [budget, local, spare].map(|budget| {
            let exempt = Budget {
                address_limit: 0,
                ..budget.clone()
            };
            [budget, exempt].map(|budget| Policy::new(&budget, ticket::LIFETIME))
        });
        Self {
            common,
            gate,
            hold,
            policies,
        }
    }

    pub fn policy(&self, local: bool, exempt: Privileged) -> &Policy {
        &self.policies[usize::from(local)][usize::from(exempt)]
    }

    pub fn policy_for(&self, slots: &Reservation, local: bool, exempt: Privileged) -> &Policy {
        match slots.spare && !local {
            true => &self.policies[2][usize::from(exempt)],
            false => self.policy(local, exempt),
        }
    }
}

impl Api {
    fn new(gate: Arc<ApiGate>, store: &StoreSettings, metrics: &Arc<Metrics>) -> Self {
        let common = Common {
            name: gate.name.clone(),
            namespace: namespace(&gate.name, gate.shadow),
            shadow: gate.shadow,
            window: gate.window,
            address_limit: gate.address_limit,
            tally: Tally::new(metrics, &gate.name, gate.shadow),
        };
        let local_limit = gate.address_limit.min(store.local_address_limit);
        Self {
            common,
            advertised: rate_limit_fields::advertised(&gate),
            local_limit,
            gate,
        }
    }

    pub fn policy(&self, local: bool, exempt: Privileged) -> ApiPolicy {
        let (limit, when_spent) = match local {
            true => (self.local_limit, WhenSpent::Block),
            false => (self.gate.address_limit, self.gate.when_spent),
        };
        ApiPolicy {
            window: self.gate.window,
            limit: if exempt { 0 } else { limit },
            when_spent,
        }
    }
}
