//! The properties, each as the checks that show it.

use ctlpool_model::{Property, Protocol};

use crate::check::Check;
use crate::claims::claims;
use crate::demands::demand;
use crate::search::Search;
use crate::{Error, levels, ranking, runs};

/// What is proved of both protocols.
const COMMON: [Property; 20] = [
    Property::CasFacts,
    Property::EventsListed,
    Property::CountHeld,
    Property::TakersCounted,
    Property::WithinMax,
    Property::CoreKept,
    Property::SurplusLeaves,
    Property::StateAdvances,
    Property::TerminatedOnce,
    Property::QuietAfterTidying,
    Property::OneFate,
    Property::TrueAnswer,
    Property::LastResort,
    Property::InOrder,
    Property::NoStrandedTask,
    Property::NoBlockedCaller,
    Property::Terminates,
    Property::NoStall,
    Property::NoLivelock,
    Property::QueueBound,
];

/// What speaks of things that Java's protocol does not have.
const OWN: [Property; 6] = [
    Property::NoGridlock,
    Property::OwnTasksAccepted,
    Property::StaysShut,
    Property::NoLostWakeUp,
    Property::TimersKept,
    Property::NoStarvedLevel,
];

/// The properties to prove of `protocol`.
pub(crate) fn properties(protocol: Protocol) -> Vec<Property> {
    match protocol {
        Protocol::Ctlpool => [&COMMON[..], &OWN].concat(),
        Protocol::Jdk => COMMON.into(),
    }
}

/// The checks that show `property` from the invariant, or else the steps that leave no argument.
pub(crate) fn checks(
    property: Property,
    search: &mut Search,
) -> Result<Result<Vec<Check>, String>, Error> {
    if property == Property::NoLivelock {
        return ranking::checks(search);
    } else if property == Property::NoStarvedLevel {
        return Ok(levels::check().map(|()| Vec::new()));
    }
    let (system, title) = (search.system, property.name());
    let claims = claims(property, system).into_iter();
    let mut checks: Vec<_> = claims
        .map(|(given, then)| Check::of_states(title, given, then))
        .collect();
    checks.extend(Check::of_steps(system, title, |rule| {
        demand(property, system, rule)
    }));
    checks.extend(runs::checks(property, search)?);
    Ok(Ok(checks))
}
