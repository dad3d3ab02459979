//! Rotates the key that encrypts Secrets, by running `up` with a new key in the desired state.

use super::up::PreparedUp;
use crate::engine::converge::create_plan;
use crate::engine::{ClusterContext, Outputs, Session, UpOptions};
use crate::plan::Effect;
use crate::plan::encryption::Encryption;
use crate::{Error, ErrorKind, Hint, Result, render};

pub(crate) async fn rotate_encryption_key(context: &ClusterContext) -> Result<Outputs> {
    let mut session = Session::open(context).await?;
    let reject = |reason: &str, hint| {
        Err(Error::new(ErrorKind::Refused, format!("cannot rotate the encryption key: {reason}")).with_hint(hint))
    };
    let current = Encryption::from_stored(session.state.current.encryption_config.as_ref())?;
    if render::render_custom_encryption_file(&session.config).is_some() {
        return reject(
            "the keys are set in secrets_encryption_config.custom_config and must be changed there",
            Hint::Up,
        );
    } else if !session.config.is_secrets_encryption_enabled() || current.text().is_none() {
        return reject("services.kube-api.secrets_encryption_config must be enabled and applied first", Hint::Up);
    }
    let mut target_state = session.state.clone();
    if Encryption::resolve_desired(&session.config, &session.state)? == current {
        let plan = create_plan(&mut session, &UpOptions::default()).await?.plan;
        if plan.steps().any(|step| step.container().is_some() || step.effect() == Effect::Remove) {
            return reject("other changes are pending", Hint::ApplyPendingChanges);
        }
        target_state.desired.encryption_config = Encryption::generate()?.text().cloned();
    }
    let options = UpOptions { skip_addons: true, ..UpOptions::default() };
    PreparedUp::new(session, target_state, options, true).await?.apply().await
}
