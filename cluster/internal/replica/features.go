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
		storev1.Feature_FEATURE_STANDBY_LINKS,
		storev1.Feature_FEATURE_CHECKED_CURSORS,
	}
}

// Supports reports whether a member has a feature. A nil member has none.
func Supports(member *storev1.Member, feature storev1.Feature) bool {
	return slices.Contains(member.GetFeatures(), feature)
}
