//! The routes that tell how the palace is doing.

use palace::{Result, Severity};
use serde_json::{Value, json};

use super::api::Call;

pub fn doctor(call: &Call<'_>) -> Result<Value> {
    let findings = call.palace.examine().into_iter().map(|finding| {
        let level = match finding.severity {
            Severity::Fine => "ok",
            Severity::Warning => "warning",
            Severity::Fault => "fault",
        };
        json!({"subject": finding.subject, "level": level, "text": finding.text})
    });
    Ok(json!({"findings": findings.collect::<Value>()}))
}
