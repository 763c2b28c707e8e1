//! The terms on which a provider served a reply, where they change its price.

use serde_json::Value;

/// What providers call their standard service, in lower case and with no prefix.
const STANDARD: [&str; 6] = ["", "auto", "default", "on_demand", "standard", "unspecified"];
/// What Anthropic reports for a reply that could be made in any region.
const ANYWHERE: [&str; 3] = ["", "global", "not_available"];

/// The default is the standard service, which list prices are for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tier {
    /// Such as `flex` or `priority`.
    pub service: Option<String>,
    /// The region that Anthropic kept the inference in, such as `us`.
    pub region: Option<String>,
    /// Whether it was made in Anthropic's fast mode.
    pub is_fast: bool,
}

impl Tier {
    /// OpenAI names the service in the `body`. Anthropic, Gemini and Vertex name it in the `usage`.
    pub(super) fn read(body: &Value, usage: &Value) -> Self {
        let plain = |name: &str| {
            let name = name.to_lowercase();
            let prefixes = ["service_tier_", "traffic_type_", "on_demand_"];
            let bare = prefixes.into_iter().find_map(|prefix| name.strip_prefix(prefix));
            bare.unwrap_or(&name).to_owned()
        };
        let places = [
            &body["service_tier"],
            &usage["service_tier"],
            &usage["serviceTier"],
            &usage["trafficType"],
        ];
        let mut services = places.into_iter().filter_map(Value::as_str).map(plain);
        let region = usage["inference_geo"].as_str().filter(|region| !ANYWHERE.contains(region));
        Self {
            service: services.find(|service| !STANDARD.contains(&service.as_str())),
            region: region.map(str::to_owned),
            is_fast: usage["speed"] == "fast",
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_providers_name_for_a_service_is_read_and_the_standard_one_is_none() {
        for (body, usage, service) in [
            (json!({"service_tier": "flex"}), json!({}), Some("flex")),
            (json!({"service_tier": "default"}), json!({}), None),
            (json!({"service_tier": "on_demand"}), json!({}), None),
            (json!({}), json!({"service_tier": "standard", "inference_geo": "global"}), None),
            (json!({}), json!({"service_tier": "priority"}), Some("priority")),
            (json!({}), json!({"serviceTier": "SERVICE_TIER_FLEX"}), Some("flex")),
            (json!({}), json!({"trafficType": "ON_DEMAND_PRIORITY"}), Some("priority")),
            (json!({}), json!({"trafficType": "ON_DEMAND"}), None),
        ] {
            let expected = Tier { service: service.map(str::to_owned), ..Tier::default() };
            assert_eq!(Tier::read(&body, &usage), expected, "{body} {usage}");
        }
    }
}
