//! Settings and credentials for Google Cloud Storage.

use super::connection::{failure, with_causes};
use crate::store::Access;
use async_trait::async_trait;
use google_cloud_auth::credentials::{AccessTokenCredentials, Builder};
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::{CredentialProvider, Result};
use std::sync::Arc;
use std::time::Duration;

/// Google's library would wait for a silent server for ever.
const TOKEN_PATIENCE: Duration = Duration::from_secs(60);

/// The settings in the environment, with Google's application default credentials unless that names others.
pub(super) async fn settings(access: &Access) -> Result<GoogleCloudStorageBuilder> {
    let builder = GoogleCloudStorageBuilder::from_env().with_skip_signature(access.anonymous);
    if access.anonymous {
        // With a token given, object_store reads no file of credentials, of which it knows only some kinds.
        return Ok(builder.with_bearer_token(""));
    }
    let explicit = [GoogleConfigKey::ServiceAccount, GoogleConfigKey::ServiceAccountKey, GoogleConfigKey::BearerToken];
    if explicit.iter().any(|key| builder.get_config_value(key).is_some()) {
        return Ok(builder);
    }
    let found = Builder::default().build_access_token_credentials().map_err(|cause| unusable(&cause))?;
    let credentials = DefaultCredentials(found);
    credentials.get_credential().await?;
    Ok(builder.with_credentials(Arc::new(credentials)))
}

fn unusable(cause: &(dyn std::error::Error + 'static)) -> object_store::Error {
    failure(format!(
        "there are no usable Google credentials ({}); set GOOGLE_APPLICATION_CREDENTIALS, \
         or pass --anonymous for a public bucket",
        with_causes(cause)
    ))
}

/// These renew their token by themselves.
#[derive(Debug)]
struct DefaultCredentials(AccessTokenCredentials);

#[async_trait]
impl CredentialProvider for DefaultCredentials {
    type Credential = GcpCredential;

    async fn get_credential(&self) -> Result<Arc<GcpCredential>> {
        let answer = tokio::time::timeout(TOKEN_PATIENCE, self.0.access_token()).await;
        let token = answer.map_err(|cause| unusable(&cause))?.map_err(|cause| unusable(&cause))?;
        Ok(Arc::new(GcpCredential { bearer: token.token }))
    }
}
