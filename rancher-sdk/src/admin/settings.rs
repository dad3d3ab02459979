//! Settings, feature flags and the server's version.

use std::pin::pin;

use serde::Deserialize;

use crate::models::Setting;
use crate::{Api, Applied, Client, Method, Result};

impl Client {
    /// Returns the server's version, such as `v2.15.0`. Development builds report other forms, such as `dev`.
    pub async fn server_version(&self) -> Result<String> {
        #[derive(Deserialize)]
        struct VersionResponse {
            #[serde(rename = "Version")]
            version: String,
        }
        Ok(self.request(Method::GET, &["rancherversion"]).send().await?.json::<VersionResponse>()?.version)
    }
}

impl Api<Setting> {
    /// Returns the value of the setting `name`, or its default if it is unset.
    pub async fn value(&self, name: &str) -> Result<String> {
        Ok(self.get(name).await?.value.unwrap_or_default())
    }

    /// Sets the setting `name` to `value`, and creates the setting if it does not exist.
    pub async fn set(&self, name: &str, value: &str) -> Result<Applied<Setting>> {
        self.apply(&Setting::builder().name(name).value(value).build()).await
    }

    /// Resets a built-in setting to its default, or deletes a setting that a user created.
    pub async fn reset(&self, name: &str) -> Result<()> {
        let call = async {
            match self.get_opt(name).await? {
                Some(setting) if setting.creator_id.is_some() => self.delete(name).await.map(drop),
                Some(_) => self.set(name, "").await.map(drop),
                None => Ok(()),
            }
        };
        self.run_with_deadline(pin!(call)).await
    }
}

#[cfg(feature = "provisioning")]
mod features {
    use std::time::{Duration, Instant};

    use crate::models::Feature;
    use crate::{Api, Applied, Check, Method, Outcome, Result, Wait};

    /// A server shuts down some seconds after the change. A load balancer may hide the outage entirely.
    const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(15);

    impl Api<Feature> {
        /// Enables or disables the feature `name`.
        ///
        /// Changing a feature whose `status.dynamic` is false **restarts the server**, and waits until it is available.
        pub async fn set(&self, name: &str, enabled: bool, wait: impl Into<Wait>) -> Result<Applied<Feature>> {
            let feature = self.get(name).await?;
            let applied = self.apply(&Feature::builder().name(name).value(enabled).build()).await?;
            let is_dynamic = feature.status.is_some_and(|status| status.dynamic == Some(true));
            if applied.outcome != Outcome::Unchanged && !is_dynamic {
                let wait = wait.into().with_shared_deadline();
                self.wait_for_outage(&wait).await?;
                self.wait_until(name, wait, |_| Check::Done(())).await?;
            }
            Ok(applied)
        }

        async fn wait_for_outage(&self, wait: &Wait) -> Result<()> {
            let start = Instant::now();
            let poll = || async {
                // Bypasses the client's retries, which would hide a short outage.
                let transport = &self.client().transport;
                let response =
                    transport.prepare_request(&transport.create_request(Method::GET, &["ping"])?)?.send().await;
                let is_up = response.is_ok_and(|response| response.status().is_success());
                Result::Ok(if is_up && start.elapsed() < SHUTDOWN_TIMEOUT {
                    Check::pending("GET /ping still succeeds")
                } else {
                    Check::Done(())
                })
            };
            Ok(wait.poll_until("the server to restart", poll).await?)
        }
    }
}
