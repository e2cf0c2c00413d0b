//! Settings for S3, from where the AWS tools keep them.

use super::Access;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use std::env;
use std::path::PathBuf;

/// The settings in the environment, and where that has none, those of the AWS profile.
pub(super) fn s3_builder(access: &Access) -> AmazonS3Builder {
    let mut builder = AmazonS3Builder::from_env().with_skip_signature(access.anonymous);
    let environment_has_key = builder.get_config_value(&AmazonS3ConfigKey::AccessKeyId).is_some();
    let profile = env::var("AWS_PROFILE").unwrap_or_else(|_| "default".to_owned());
    let credentials = read_file("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials").unwrap_or_default();
    let config = read_file("AWS_CONFIG_FILE", ".aws/config").unwrap_or_default();
    for Setting { name, value } in settings(&credentials, &profile).into_iter().chain(settings(&config, &profile)) {
        // The parts of two sets of credentials must not be mixed.
        if environment_has_key && name.starts_with("aws_") {
            continue;
        }
        if let Ok(key) = name.parse()
            && builder.get_config_value(&key).is_none()
        {
            builder = builder.with_config(key, value);
        }
    }
    if has_http_endpoint(&builder) { builder.with_allow_http(true) } else { builder }
}

/// The text of the file that a variable names, or else of one in the home folder.
fn read_file(variable: &str, in_home: &str) -> Option<String> {
    let path = match env::var_os(variable) {
        Some(path) => PathBuf::from(path),
        None => env::home_dir()?.join(in_home),
    };
    std::fs::read_to_string(path).ok()
}

struct Setting<'a> {
    name: &'a str,
    value: &'a str,
}

/// The settings under `[NAME]` or `[profile NAME]`.
fn settings<'a>(text: &'a str, profile: &str) -> Vec<Setting<'a>> {
    let mut settings = Vec::new();
    let mut is_in_profile = false;
    for line in text.lines().map(str::trim) {
        if let Some(section) = line.strip_prefix('[') {
            is_in_profile = section.trim_end_matches(']').trim_start_matches("profile ").trim() == profile;
        } else if is_in_profile && let Some((name, value)) = line.split_once('=') {
            settings.push(Setting { name: name.trim(), value: value.trim() });
        }
    }
    settings
}

fn has_http_endpoint(builder: &AmazonS3Builder) -> bool {
    let endpoints = [
        env::var("AWS_ENDPOINT_URL_S3").ok(),
        env::var("AWS_ENDPOINT_URL").ok(),
        builder.get_config_value(&AmazonS3ConfigKey::Endpoint),
    ];
    endpoints.iter().flatten().any(|url| url.starts_with("http://"))
}
