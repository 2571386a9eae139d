// Stands for a private header of ICU, by way of its public functions.
#pragma once

#include <unicode/strenum.h>
#include <unicode/uenum.h>

U_NAMESPACE_BEGIN

// Owns an enumeration of ICU's C interface, and gives it the C++ one.
class OwnedEnumeration final : public StringEnumeration {
public:
    explicit OwnedEnumeration(UEnumeration* items) : items_(items) {}

    int32_t count(UErrorCode& status) const override {
        return uenum_count(items_.getAlias(), &status);
    }

    const UnicodeString* snext(UErrorCode& status) override {
        int32_t length = 0;
        const UChar* text = uenum_unext(items_.getAlias(), &length, &status);
        return text == nullptr ? nullptr : &unistr.setTo(text, length);
    }

    void reset(UErrorCode& status) override { uenum_reset(items_.getAlias(), &status); }

private:
    LocalUEnumerationPointer items_;
};

using UStringEnumeration = OwnedEnumeration;

U_NAMESPACE_END
