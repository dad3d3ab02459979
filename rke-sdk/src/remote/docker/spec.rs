//! Converts a [`ContainerSpec`] to the body of Docker's create request.

use bollard::models::{ContainerCreateBody, HostConfig, RestartPolicy};

use crate::render::ContainerSpec;

/// A container definition that Docker can create. A `From` impl would make bollard's type part of the public API.
pub(crate) trait IntoCreateBody {
    fn into_create_body(self) -> ContainerCreateBody;
}

impl IntoCreateBody for ContainerCreateBody {
    fn into_create_body(self) -> ContainerCreateBody {
        self
    }
}

impl IntoCreateBody for &ContainerSpec {
    fn into_create_body(self) -> ContainerCreateBody {
        // Docker distinguishes an empty list from null: an empty entry point would clear that of the image.
        let to_optional_list = |values: &Vec<String>| (!values.is_empty()).then(|| values.clone());
        let to_optional_string = |value: &String| (!value.is_empty()).then(|| value.clone());
        let restart_policy = to_optional_string(&self.restart_policy)
            .map(|name| RestartPolicy { name: name.parse().ok(), maximum_retry_count: None });
        let host_config = HostConfig {
            binds: to_optional_list(&self.binds),
            volumes_from: to_optional_list(&self.volumes_from),
            security_opt: to_optional_list(&self.security_opt),
            network_mode: to_optional_string(&self.network_mode),
            pid_mode: to_optional_string(&self.pid_mode),
            privileged: Some(self.privileged),
            restart_policy,
            ..HostConfig::default()
        };
        ContainerCreateBody {
            image: Some(self.image.clone()),
            entrypoint: to_optional_list(&self.entrypoint),
            cmd: to_optional_list(&self.cmd),
            env: to_optional_list(&self.env),
            user: to_optional_string(&self.user),
            labels: Some(self.labels.clone().into_iter().collect()),
            host_config: Some(host_config),
            ..ContainerCreateBody::default()
        }
    }
}
