package reliable

import wirev1 "github.com/rally/rally/proto/rally/wire/v1"

// SchemaPieceSize is the most of a schema that one control message holds.
const SchemaPieceSize = 900

// Features is a set of them. One that is too new to fit is never in it.
type Features uint64

// FeaturesOf makes a set of a list.
func FeaturesOf(list ...wirev1.Feature) (set Features) {
	for _, feature := range list {
		set |= 1 << uint32(feature)
	}
	return set
}

// Has tells whether a feature is in the set.
func (set Features) Has(feature wirev1.Feature) bool { return set&FeaturesOf(feature) != 0 }

// List is the reverse of FeaturesOf.
func (set Features) List() (list []wirev1.Feature) {
	for feature := range wirev1.Feature(64) {
		if set.Has(feature) {
			list = append(list, feature)
		}
	}
	return list
}

// KnownFeatures are those of this build, in its server and its Go client alike.
var KnownFeatures = func() (known Features) {
	for feature := range wirev1.Feature_name {
		known |= FeaturesOf(wirev1.Feature(feature))
	}
	return known &^ FeaturesOf(wirev1.Feature_FEATURE_UNSPECIFIED)
}()
