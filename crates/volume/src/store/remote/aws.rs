//! Settings and credentials for S3, from where the AWS tools take them.

use super::connection::{failure, with_causes};
use crate::store::Access;
use async_trait::async_trait;
use aws_config::profile::ProfileSet;
use aws_config::{Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use aws_smithy_http_client::{Builder, Connector};
use aws_types::os_shim_internal::{Env, Fs};
use aws_types::service_config::ServiceConfigKey;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, AwsCredential};
use object_store::{CredentialProvider, Result, StaticCredentialProvider};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tokio::sync::Mutex;

/// Credentials are renewed this long before they expire, so that they outlast a request with its retries.
const RENEWAL_MARGIN: Duration = Duration::from_secs(300);

pub(super) struct Settings {
    pub builder: AmazonS3Builder,
    /// The region to try first.
    pub region: String,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The settings in the environment, and where that has none, those of the AWS profile.
pub(super) async fn settings(access: &Access) -> Result<Settings> {
    let profiles = load_profiles().await?;
    let region = variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION"));
    let region = region.or_else(|| profiles.get("region").map(str::to_owned)).unwrap_or_else(|| "us-east-1".to_owned());
    let config = load_config(profiles.selected_profile(), &region).await;

    let mut builder = AmazonS3Builder::from_env().with_skip_signature(access.anonymous);
    if let Some(url) = endpoint(&builder, &profiles, &config) {
        if url.starts_with("http://") {
            builder = builder.with_allow_http(true);
        }
        builder = builder.with_config(AmazonS3ConfigKey::S3Endpoint, url);
    }
    if access.anonymous {
        let nobody = AwsCredential { key_id: String::new(), secret_key: String::new(), token: None };
        builder = builder.with_credentials(Arc::new(StaticCredentialProvider::new(nobody)));
    } else if variable("AWS_ACCESS_KEY_ID").is_none()
        && let Some(chain) = config.credentials_provider()
    {
        let credentials = RenewedCredentials { chain, current: Mutex::new(None) };
        credentials.get_credential().await?;
        builder = builder.with_credentials(Arc::new(credentials));
    }
    Ok(Settings { builder, region })
}

/// Fails if the profile that is asked for does not exist. The SDK would go on to other credentials.
async fn load_profiles() -> Result<ProfileSet> {
    let name = variable("AWS_PROFILE").or_else(|| variable("AWS_DEFAULT_PROFILE"));
    let name = name.unwrap_or_else(|| "default".to_owned());
    let loaded =
        aws_config::profile::load(&Fs::real(), &Env::real(), &Default::default(), Some(name.clone().into())).await;
    let profiles = loaded.map_err(|cause| failure(format!("{}; repair the AWS file", with_causes(&cause))))?;
    if name == "default" || profiles.get_profile(&name).is_some() {
        return Ok(profiles);
    }
    let mut known = Vec::from_iter(profiles.profiles());
    known.sort_unstable();
    Err(failure(format!(
        "there is no AWS profile '{name}'; unset AWS_PROFILE and AWS_DEFAULT_PROFILE, or name one of [{}]",
        known.join(", ")
    )))
}

async fn load_config(profile: &str, region: &str) -> SdkConfig {
    // The SDK's own client differs only in its cryptography, which takes minutes to build.
    let client = Builder::new().build_with_connector_fn(|settings, components| {
        let mut connector = Connector::builder().proxy_config(ProxyConfig::from_env());
        connector.set_connector_settings(settings.cloned());
        connector.set_sleep_impl(components.and_then(|components| components.sleep_impl()));
        connector.tls_provider(Provider::Rustls(CryptoMode::Ring)).build()
    });
    aws_config::from_env().profile_name(profile).region(Region::new(region.to_owned())).http_client(client).load().await
}

fn endpoint(builder: &AmazonS3Builder, profiles: &ProfileSet, config: &SdkConfig) -> Option<String> {
    let in_environment = [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint]
        .iter()
        .find_map(|key| builder.get_config_value(key).filter(|url| !url.is_empty()));
    let in_profile = || {
        let key = ServiceConfigKey::builder().service_id("S3").env("AWS_ENDPOINT_URL").profile("endpoint_url");
        config.service_config()?.load_config(key.build().ok()?)
    };
    // Before the AWS tools knew endpoints in profiles, a plugin took them from the lines under `s3 =`.
    let for_plugin = || {
        let mut settings = profiles.get("s3")?.lines().filter_map(|line| line.split_once('='));
        settings.find(|(name, _)| name.trim() == "endpoint_url").map(|(_, url)| url.trim().to_owned())
    };
    in_environment.or_else(in_profile).or_else(for_plugin)
}

/// The SDK's chain keeps nothing: each call may run a program, or ask a server.
#[derive(Debug)]
struct RenewedCredentials {
    chain: SharedCredentialsProvider,
    current: Mutex<Option<Fetched>>,
}

#[derive(Debug)]
struct Fetched {
    credentials: Credentials,
    renew_at: Option<SystemTime>,
}

impl RenewedCredentials {
    async fn fetch(&self) -> Result<Fetched> {
        let credentials = self.chain.provide_credentials().await.map_err(|cause| {
            failure(format!(
                "there are no usable AWS credentials ({}); set them up or log in, as for the aws command, \
                 or pass --anonymous for a public bucket",
                with_causes(&cause)
            ))
        })?;
        let renew_at = credentials.expiry().map(|expiry| {
            let lifetime = expiry.duration_since(SystemTime::now()).unwrap_or_default();
            expiry - RENEWAL_MARGIN.min(lifetime / 2)
        });
        Ok(Fetched { credentials, renew_at })
    }
}

#[async_trait]
impl CredentialProvider for RenewedCredentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> Result<Arc<AwsCredential>> {
        let mut current = self.current.lock().await;
        let fetched = match current.take() {
            Some(fetched) if fetched.renew_at.is_none_or(|time| SystemTime::now() < time) => fetched,
            _ => self.fetch().await?,
        };
        let credentials = &current.insert(fetched).credentials;
        Ok(Arc::new(AwsCredential {
            key_id: credentials.access_key_id().to_owned(),
            secret_key: credentials.secret_access_key().to_owned(),
            token: credentials.session_token().map(str::to_owned),
        }))
    }
}
