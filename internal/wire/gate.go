package wire

import (
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/gate"
)

// Gate is a gate read back.
type Gate struct {
	Name string `json:"name"`
	// KeyPolicy is the default in force, and Overrides the part of it that is stored.
	KeyPolicy GatePolicy      `json:"key_policy"`
	Overrides GatePolicyPatch `json:"overrides"`
}

// GateOf converts a gate.
func GateOf(g gate.Info) Gate {
	return Gate{g.Name, GatePolicyOf(g.Policy), gatePolicyPatchOf(g.Overrides)}
}

// GateKey is a key of a gate, read back.
type GateKey struct {
	Gate   string         `json:"gate"`
	Key    string         `json:"key"`
	Status gate.KeyStatus `json:"status"`
	Holder string         `json:"holder,omitempty"`
	Since  time.Time      `json:"since,omitzero"`
	Until  time.Time      `json:"until,omitzero"`
	// Backlog counts the calls that wait.
	Backlog int     `json:"backlog"`
	Load    float64 `json:"load"`
	// Policy is the one in force, and Overrides the part of it that the key sets.
	Policy    GatePolicy      `json:"policy"`
	Overrides GatePolicyPatch `json:"overrides"`
}

// GateKeyOf converts a key.
func GateKeyOf(k gate.KeyInfo) GateKey {
	return GateKey{
		Gate: k.Gate, Key: k.Key, Status: k.Status, Holder: k.Holder, Since: k.Since.UTC(), Until: k.Until.UTC(),
		Backlog: k.Waiting, Load: k.Load, Policy: GatePolicyOf(k.Policy), Overrides: gatePolicyPatchOf(k.Overrides),
	}
}

// GatePolicy is gate.Policy.
type GatePolicy struct {
	Mode     gate.Mode    `json:"mode"`
	Rate     onelane.Rate `json:"rate"`
	MinDelay Duration     `json:"min_delay"`
	MaxDelay Duration     `json:"max_delay"`
	Label    string       `json:"label"`
}

// GatePolicyOf converts a policy.
func GatePolicyOf(p gate.Policy) GatePolicy {
	return GatePolicy{p.Mode, p.Rate, Duration(p.MinDelay), Duration(p.MaxDelay), p.Label}
}

// GatePolicyPatch changes a gate's policy: a missing field stays, and null returns it to the default.
type GatePolicyPatch struct {
	Mode     onelane.Setting[gate.Mode]    `json:"mode,omitzero"`
	Rate     onelane.Setting[onelane.Rate] `json:"rate,omitzero"`
	MinDelay onelane.Setting[Duration]     `json:"min_delay,omitzero"`
	MaxDelay onelane.Setting[Duration]     `json:"max_delay,omitzero"`
	Label    onelane.Setting[string]       `json:"label,omitzero"`
}

func gatePolicyPatchOf(p gate.PolicyPatch) GatePolicyPatch {
	return GatePolicyPatch{p.Mode, p.Rate, DurationSetting[Duration](p.MinDelay), DurationSetting[Duration](p.MaxDelay), p.Label}
}

// Patch converts the patch. Admin.Update and UpdateKeys check its values.
func (p GatePolicyPatch) Patch() gate.PolicyPatch {
	return gate.PolicyPatch{
		Mode: p.Mode, Rate: p.Rate, Label: p.Label,
		MinDelay: DurationSetting[time.Duration](p.MinDelay), MaxDelay: DurationSetting[time.Duration](p.MaxDelay),
	}
}

// GatePatch changes a gate's default policy.
type GatePatch struct {
	KeyPolicy GatePolicyPatch `json:"key_policy,omitzero"`
}

// GateKeysPatch changes the policy of several keys, each plain or hashed, and may end their holds.
type GateKeysPatch struct {
	Keys      []string        `json:"keys"`
	Policy    GatePolicyPatch `json:"policy,omitzero"`
	ClearHold bool            `json:"clear_hold,omitempty"`
}
