package replica

import (
	"slices"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// Features lists what this build can do, for its member record.
func Features() []storev1.Feature {
	return []storev1.Feature{
		storev1.Feature_FEATURE_CHECKPOINT_PIECES,
		storev1.Feature_FEATURE_SLEEP,
		storev1.Feature_FEATURE_MATCH_OPTIONS,
		storev1.Feature_FEATURE_STANDBY_LINKS,
		storev1.Feature_FEATURE_CHECKED_CURSORS,
		storev1.Feature_FEATURE_PARKING,
		storev1.Feature_FEATURE_QUOTAS,
	}
}

// Supports reports whether a member has a feature. A nil member has none.
func Supports(member *storev1.Member, feature storev1.Feature) bool {
	return slices.Contains(member.GetFeatures(), feature)
}

// SupportsAll reports whether a member has every feature that a match needs.
func SupportsAll(member *storev1.Member, needs []storev1.Feature) bool {
	return !slices.ContainsFunc(needs, func(feature storev1.Feature) bool { return !Supports(member, feature) })
}

// Require adds a feature to the record's needs. A standby that lacks it is then replaced.
func (o *Owner) Require(feature storev1.Feature) {
	if !slices.Contains(o.needs, feature) {
		o.needs = append(o.needs, feature)
		o.advance()
	}
}

// unrecordedNeeds lists what has been required, and the record does not say yet.
func (o *Owner) unrecordedNeeds() []storev1.Feature {
	return slices.DeleteFunc(slices.Clone(o.needs), func(feature storev1.Feature) bool { return slices.Contains(o.record.GetNeeds(), feature) })
}

// unfit tells that a follower is known to lack something that the match needs.
func (o *Owner) unfit(f *follower) bool {
	return f.peer.member != nil && !SupportsAll(f.peer.member, o.record.GetNeeds())
}
